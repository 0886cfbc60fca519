"""The private names of `datasets` that we use, and our corrections to it."""
