"""From an Arrow table and row numbers to a batch."""
