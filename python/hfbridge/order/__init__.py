"""Permutations, seeds and draws. Users' checkpoints depend on every number that they give."""
