"""Image columns.

`sizes` reads headers, to find out whether images stack. `task` plans a batch: which images are in
the store, and what the kernels or Pillow must do for each. The readers are `plain` and
`transformed`.
"""
