"""Columns of encoded files: a codec for each kind, and one store for what they decode."""
