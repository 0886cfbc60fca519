"""What users hold: datasets, streams, dicts of them, columns, and the functions that load them."""
