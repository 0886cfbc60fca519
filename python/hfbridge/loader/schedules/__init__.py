"""Which rows each rank reads at each step. The loaders of both languages share these."""
