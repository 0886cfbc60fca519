"""Datasets as people see them: notebook tables, thumbnails and short descriptions."""
