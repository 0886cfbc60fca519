"""All that the Julia package calls in Python, beside the public names. It is not for users."""

import inspect
from collections.abc import Callable
from operator import attrgetter
from typing import Any

import datasets

from . import audio, vision
from .api.column import Column
from .api.dataset import Dataset
from .api.labels import int2str, str2int
from .api.stream import IterableDataset
from .api.stream_verbs import declared
from .api.views import open_view
from .api.wrapper import Wrapper, wrap, wrap_as_is
from .arrow.from_arrays import from_array, lists, text
from .cli import kernels
from .cli.doctor import diagnosis
from .display.notebook import to_html
from .display.repl import summary_of
from .julia import columns, rows, verbs
from .julia.by_reference import dumps
from .julia.columns import add_column, describe, feature_of_type
from .julia.host import JuliaTransform
from .julia.images import JuliaLambda
from .julia.streams import allow_streams
from .loader.epochs import Epochs
from .loader.options import NO_BATCH_SIZE, Batching, Sampling, Sharing, skip_limit
from .media import pool
from .media.images.task import ImageTask
from .media.images.work import ImageWork
from .order.draws import Draws
from .pipeline.batches import row_of
from .pipeline.view import View
from .steps import Work
from .support.arrays import Ints
from .support.terminal import printable
from .upstream import stages
from .upstream.features import holds_json
from .upstream.internals import is_feature

view_of, blocks_of = Dataset._view, IterableDataset._blocks
transforms_of = attrgetter("_options.transforms")


def dataset_of(stored: Any, **kwargs: Any) -> Dataset:
    return Dataset(columns.dataset_of(stored, **kwargs))


def stream_of(
    begin: rows.Begin, features: datasets.Features | None, is_endless: bool
) -> IterableDataset:
    source = rows.JuliaRows(begin, features, is_endless)
    return IterableDataset(stages.stream_of(source, source.features))


def gathered(stream: IterableDataset) -> Dataset:
    return stream._derive(rows.gathered(stream.hf, (each.table for each in stream._sources())))


def keywords_of(f: Callable[..., object], given: int) -> list[str]:
    """Those that are left after so many positional arguments."""
    parameters = list(inspect.signature(f).parameters.values())[given:]
    return [each.name for each in parameters if each.kind is not each.VAR_KEYWORD]


def run_verb(verb: str, split: Any, /, *callback: Any, **kwargs: Any) -> Any:
    """`map` or `filter`. `callback` is Julia's function, and how `verbs.Call` is to call it."""
    source = split._view().source if isinstance(split, Dataset) else None
    call = verbs.Call(split.hf.features, source, *callback)
    run = verbs.map_with if verb == "map" else verbs.filter_with
    return split._derive(run(split.hf, call, **kwargs))


def finish_into(view: View, name: str, rows: Ints, task: ImageTask | ImageWork, outs: Ints) -> None:
    """Do what the kernels have left of a task."""
    with view.source.blaming(view.names[name], rows):
        task.run(outs)


def column_of(column: Any) -> tuple[Dataset, str] | None:
    """A dataset in Julia's format that holds this column's values, if one does."""
    source, nested = column.source, isinstance(column, Column) and column._path
    if nested or isinstance(source, datasets.Column) or source.format["type"] == "custom":
        return None
    return Dataset(source).with_format("numpy"), column.column_name


def finished(view: View, name: str, rows: Ints, work: Work) -> object:
    with view.source.blaming(view.names[name], rows):
        return work.finish()


def install_kernels() -> str | None:
    """Why that failed, if it did."""
    try:
        kernels.install_kernels()
    except kernels.BuildError as error:
        return str(error)
    return None
