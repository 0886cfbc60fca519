"""A user's own tables and media folders, read as they were meant.

`datasets` still finds the files, names the splits, caches and streams. Only the step from a file to
Arrow tables is ours, since no argument of `datasets` keeps a gap in a column of integers, or every
digit of a float in a JSON array.

`load` picks a parser, and `builder` runs it. A parser cuts each file into *segments* of about half
a megabyte, scans some of them to decide the types, and then turns each into a table.
"""
