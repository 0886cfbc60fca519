"""Letting `ds.py.to_iterable_dataset()` work, in a process that Julia runs.

Julia's format is numpy with `dtype=None`, and `datasets` makes no stream of a dataset whose format
has an argument. Only that refusal is replaced.
"""

import functools

import datasets

_theirs = datasets.Dataset.to_iterable_dataset


@functools.wraps(_theirs)
def _to_iterable_dataset(self: datasets.Dataset, *args: object, **kwargs: object) -> object:
    format = self.format
    if (format["type"], format["format_kwargs"]) != ("numpy", {"dtype": None}):
        return _theirs(self, *args, **kwargs)
    shown = self if format["output_all_columns"] else self.select_columns(format["columns"])
    return _theirs(shown.with_format("numpy"), *args, **kwargs)


def allow_streams() -> None:
    datasets.Dataset.to_iterable_dataset = _to_iterable_dataset
