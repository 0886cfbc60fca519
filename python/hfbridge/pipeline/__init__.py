"""The entries of a batch, the steps of each, and running those for some rows."""
