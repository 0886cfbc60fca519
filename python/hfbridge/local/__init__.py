"""A user's own CSV, JSON and image files, read as they were meant.

`datasets` still finds the files, names the splits, caches and streams. Only the step from a file to
Arrow tables is done here, because its arguments cannot keep a gap in a column of integers or every
digit of a float in a JSON array.
"""
