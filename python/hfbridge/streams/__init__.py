"""Reading a stream of `datasets` as Arrow tables, starting at any row.

`datasets` describes a stream as a tree of *stages* (a source, a `map`, a `take`), and runs it one
row at a time on one thread. `build` compiles that once into a tree of *nodes*, which gives the same
rows in *pieces*. Each piece carries a *cursor*: the arguments that make its node start at that
piece. To resume, we store a cursor. A rank reads the tree that `Node.share` or `Node.over` gives.
A user's function is still called by its stage of `datasets`, but on one block of rows at a time.
"""
