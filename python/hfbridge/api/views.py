"""Choosing the view for a format: our readers, or the formatter of `datasets`."""

import datasets

from ..arrow.convert import ArrayConverter
from ..pipeline.options import Format, Options
from ..pipeline.source import Source
from ..pipeline.view import View
from ..remote import hub
from .foreign import ForeignView
from .jax_view import JaxView


def open_view(
    source: Source, format: Format, options: Options, hf: datasets.Dataset | None = None
) -> View:
    """`hf` is the dataset that the source is of. A stream's block has none."""
    for repo, token in source.tokens.items():
        hub.tokens.setdefault(repo, token)
    if not format.native:
        if hf is None:
            hf = datasets.Dataset(source.table, fingerprint="block")
            hf.set_format(format.type, format.columns, format.output_all_columns, **format.kwargs)
        fast = format.type == "jax" and format.kwargs.keys() <= {"dtype", "device"}
        return (JaxView if fast else ForeignView)(hf, source, format, options)
    if format.type == "torch":
        from ..pytorch.tensors import TensorConverter

        return View(source, format, options, TensorConverter(**format.kwargs))
    dtype = format.kwargs.get("dtype")
    return View(source, format, options, None if dtype is None else ArrayConverter(dtype))
