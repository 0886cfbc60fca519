"""A stream of `datasets` as blocks of Arrow rows, from any row on.

`datasets` describes a stream as a tree of stages, and runs it a row at a time on one thread. From
that, `build` makes a tree of *nodes*, which give the same rows in *pieces*. A piece says how to
read again from its first row, and that is all that resuming needs. Callbacks are still called by
the stages of `datasets`, on one batch at a time, so that they can run on any thread or worker.
"""
