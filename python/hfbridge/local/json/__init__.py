"""JSON and JSON Lines files: `segments` finds the records, and `parser` types them."""
