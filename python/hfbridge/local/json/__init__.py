"""JSON and JSON Lines files: `segments` finds the records, and `parser` makes tables of them."""
