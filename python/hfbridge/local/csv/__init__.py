"""CSV and TSV files: `layout` finds the table, `segments` splits it, and `parser` types it."""
