"""The private side of a stream of `datasets`: what its stages are, and how to run a few alone."""

import contextlib
import copy
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import datasets
import numpy as np
import pyarrow as pa
from datasets import iterable_dataset as _module
from datasets.formatting import PythonFormatter

from .features import decodes_media
from .internals import Row, Stage, for_one_pass, gives_arrow, stages_under, unshared, with_inputs

__all__ = ["Row", "Stage", "stages_under"]

Rows: TypeAlias = pa.Table | list[Row]
Keyed: TypeAlias = Iterator[tuple[object, pa.Table | Row]]  # what a stage yields

KINDS = {
    "ExamplesIterable": "source",
    "ArrowExamplesIterable": "source",
    "MappedExamplesIterable": "map",
    "FilteredExamplesIterable": "filter",
    "SelectColumnsIterable": "select",
    "FormattedExamplesIterable": "format",
    "RebatchedArrowExamplesIterable": "rebatch",
    "TakeExamplesIterable": "take",
    "SkipExamplesIterable": "skip",
    "RepeatExamplesIterable": "repeat",
    "VerticallyConcatenatedMultiSourcesExamplesIterable": "concatenate",
    "CyclingMultiSourcesExamplesIterable": "interleave",
    "RandomlyCyclingMultiSourcesExamplesIterable": "interleave",
    "BufferShuffledExamplesIterable": "shuffle",
    "InterleavedShardsExamplesIterable": "shuffle",
}


def kind(stage: Stage) -> str:
    """One of `KINDS`, or "other" for a stage that `datasets` must run, with all under it."""
    if isinstance(stage, OwnStage):
        return stage.kind
    takes_all = getattr(stage, "batched", False) and (stage.batch_size or 0) <= 0
    if takes_all or getattr(stage, "is_batch_accumulate_arrow_table_function", False):
        return "other"
    return KINDS.get(type(stage).__name__, "other")


def root(hf: datasets.IterableDataset, epoch: int = 0) -> Stage:
    """A copy of the last stage, as `datasets` rearranges it for an epoch."""
    stage = unshared(hf._ex_iterable)
    if not epoch:
        return stage
    refusal: Any = getattr(_module, "DataSourcesShufflingDisallowed", ())  # datasets 4 has none
    with contextlib.suppress(refusal):
        stage = stage.shuffle_data_sources(np.random.default_rng(epoch))
    return _module.shift_ex_examples_rngs(stage, epoch)


def with_fixed_splits(hf: datasets.IterableDataset, epoch: int) -> datasets.IterableDataset:
    """The stream as it is in an epoch, but rows that are chosen by their place stay the same."""

    def mended(new: Stage, old: Stage) -> Stage:
        if _chooses_by_place(old):
            return old
        olds = iter(inputs_of(old))
        return with_inputs(new, lambda inner: mended(inner, next(olds)))

    first = root(hf)
    is_split = any(map(_chooses_by_place, stages_under(first)))
    return with_root(hf, mended(root(hf, epoch), first) if is_split else root(hf, epoch))


def _chooses_by_place(stage: Stage) -> bool:
    function = getattr(stage, "function", None)
    is_column = getattr(function, "func", None) is _module.add_column_fn
    filters = kind(stage) == "filter" or getattr(function, "filters", False)
    return kind(stage) in ("take", "skip") or is_column or (filters and takes_indices([stage]))


def fixed_buffer(stage: Stage) -> int:
    """The buffer of a `shuffle` that `with_fixed_splits` holds still, if none is above it."""
    if _chooses_by_place(stage):
        return max(getattr(each, "buffer_size", 0) for each in stages_under(stage))
    return 0 if kind(stage) == "shuffle" else max(map(fixed_buffer, inputs_of(stage)), default=0)


def inputs_of(stage: Stage) -> list[Stage]:
    return (
        [stage.ex_iterable] if hasattr(stage, "ex_iterable") else getattr(stage, "ex_iterables", [])
    )


def shuffles(top: Stage) -> bool:
    return any(kind(stage) == "shuffle" for stage in stages_under(top))


def takes_indices(some: Sequence[Stage]) -> bool:
    """We give every Julia callback its indices, and it tells whether it passes them on."""
    functions = [stage.function for stage in some if getattr(stage, "with_indices", False)]
    return any(not hasattr(each, "row_wise") or each.read.indexed for each in functions)


def callback_of(stage: Stage) -> object:
    """The user's function of a stage, with its arguments, or None."""
    function = getattr(stage, "mask_function", getattr(stage, "function", None))
    is_theirs = getattr(getattr(function, "func", function), "__module__", "") == _module.__name__
    return None if function is None or is_theirs else (function, stage.fn_kwargs)


def with_callbacks(stage: Stage, change: Callable[[Any], Any]) -> Stage:
    """A copy of the tree, with `change` applied to each Python function and its arguments."""
    stage = with_inputs(stage, lambda inner: with_callbacks(inner, change))
    if callback_of(stage) and not hasattr(stage.function, "row_wise"):
        names = vars(stage).keys() & {"function", "mask_function", "fn_kwargs"}
        vars(stage).update(change({name: getattr(stage, name) for name in names}))
    return stage


def for_its_node(hf: datasets.IterableDataset, epoch: int) -> Stage:
    """The last stage of a stream that `split_dataset_by_node` has split."""
    stage = for_one_pass(hf, "arrow" if gives_arrow(hf) else None, epoch)
    stage = stage._prepare_ex_iterable_for_iteration(batch_size=1000)
    return stage.ex_iterable  # under the one that formats and decodes


def with_root(hf: datasets.IterableDataset, stage: Stage) -> datasets.IterableDataset:
    result = hf.cast(hf.features) if hf.features else hf.with_format(None)  # a copy
    result._ex_iterable, result._formatting = stage, hf._formatting
    return result


def without_decoding(stage: Stage) -> Stage:
    """Drop the stages that decode media on threads, except those that feed a user's function."""
    if getattr(stage, "decoding_pool", None) is not None:
        return without_decoding(stage.ex_iterable)
    return stage if hasattr(stage, "function") else with_inputs(stage, without_decoding)


def draws_sources(stage: Stage) -> bool:
    return getattr(stage, "probabilities", None) is not None


def own_generator(generator: np.random.Generator, *numbers: int) -> np.random.Generator:
    """A new generator, seeded by a stage's generator and these numbers."""
    seed = int(copy.deepcopy(generator).integers(1 << 63))
    return np.random.default_rng([seed, *numbers])


def with_own_draws(hf: datasets.IterableDataset, number: int) -> datasets.IterableDataset:
    """A stream whose interleaving draws other sources than that of any other `number`."""
    top = root(hf)
    for stage in filter(draws_sources, stages_under(top)):
        stage.generator = own_generator(stage.generator, number)
    return with_root(hf, top)


def run_whole(stage: Stage) -> Iterator[pa.Table | Row]:
    """Tables if the stage gives them, and otherwise rows."""
    stage = unshared(stage)
    stage._init_state_dict()
    return (item for _, item in (stage.iter_arrow() if stage.iter_arrow else stage))


def stream_of(tables: Callable[[], Keyed], features: datasets.Features) -> datasets.IterableDataset:
    """A stream of one shard. Unlike `from_generator`, it hashes nothing and takes Arrow tables."""
    source = _module.ArrowExamplesIterable(tables, {})
    return datasets.IterableDataset(source, datasets.DatasetInfo(features=features))


def builder_of(source: Stage) -> Any:
    return getattr(generator_of(source), "__self__", None)


def generator_of(source: Stage) -> Callable[..., Keyed]:
    return source.generate_tables_fn if source.iter_arrow else source.generate_examples_fn


def shard_arguments(source: Stage, number: int) -> dict[str, object]:
    """The generator's arguments for one shard. `datasets` would compute those of all shards."""
    return {
        name: value[number : number + 1] if isinstance(value, list) else value
        for name, value in source.kwargs.items()
    }


def datasets_in(source: Stage) -> list[datasets.Dataset] | None:
    """Its shards, if it came from `to_iterable_dataset`."""
    ours = generator_of(source) is datasets.Dataset._generate_tables_from_shards
    return source.kwargs["shards"] if ours else None


def cast_by(builder: datasets.DatasetBuilder, table: pa.Table) -> pa.Table:
    return builder._cast_table(table)


def python_rows_of(rows: Rows) -> list[Row]:
    if isinstance(rows, list):
        return rows
    return list(_module._batch_to_examples(PythonFormatter().format_batch(rows)))


class _Given(Stage):
    """A stage that gives rows which we already hold."""

    is_typed = features = None

    def __init__(self, rows: Rows, typed: bool, features: datasets.Features | None) -> None:
        super().__init__()
        self.rows, self.is_typed, self.features = rows, typed, features

    @property
    def iter_arrow(self) -> Callable[[], Keyed] | None:
        return None if isinstance(self.rows, list) else self._iter_arrow

    def _iter_arrow(self) -> Keyed:
        yield 0, self.rows

    def __iter__(self) -> Keyed:
        return enumerate(python_rows_of(self.rows))

    def _init_state_dict(self) -> Mapping[str, object]:
        self._state_dict = {"type": "given"}
        return self._state_dict


def for_blocks(some: Sequence[Stage]) -> list[Stage]:
    """Copies of consecutive stages for `run_over`, without the stages under them."""
    copies = list(map(copy.copy, some))
    for stage, above in zip(copies, [*copies[1:], None], strict=True):
        stage.ex_iterable = None
        # Python values are the same whether a table is converted whole or, far slower, by rows.
        if kind(stage) == "rebatch" and stage.batch_size == 1 and _only_converts(above):
            stage.batch_size = None
    return copies


def _only_converts(stage: Any) -> bool:
    is_plain = kind(stage) == "format" and not (stage.formatting and stage.formatting.format_type)
    return is_plain and not any(map(decodes_media, (stage.features or {}).values()))


def run_over(
    rows: Rows, typed: bool, features: datasets.Features | None, stages: Sequence[Stage], index: int
) -> Iterator[pa.Table | Row]:
    """Pass rows through stages, numbering them from `index`. It gives tables or rows."""
    top, loops = _Given(rows, typed, features), list[Any]()
    for stage in map(copy.copy, stages):
        stage.ex_iterable, stage._owned_loops_and_tasks, top = top, loops, stage
    top._init_state_dict()
    for stage in stages_under(top):
        if getattr(stage, "with_indices", False):
            stage._state_dict["previous_state_example_idx"] = index
    try:
        yield from (item for _, item in (top.iter_arrow() if top.iter_arrow else top))
    finally:
        for loop, _ in loops:  # of an async callback
            if not loop.is_running():
                loop.close()


def typing_stage(features: datasets.Features | None) -> Stage:
    """What `datasets` puts last, to give rows the stream's features."""
    return _module.FormattedExamplesIterable(None, None, features, {})


class OwnStage(Stage):
    """A stage of ours among those of `datasets`."""

    kind: str
    tables: Callable[[int], Iterator[pa.Table]]  # the rows, after skipping so many
    is_typed, features = False, None

    def _iter_arrow(self) -> Keyed:
        state = self._state_dict or {"rows": 0}
        for table in self.tables(state["rows"]):
            state["rows"] += len(table)
            yield state["rows"], table

    iter_arrow = _iter_arrow

    def __iter__(self) -> Keyed:
        state = self._state_dict or {"rows": 0}
        for row in (row for table in self.tables(state["rows"]) for row in self.rows_of(table)):
            state["rows"] += 1
            yield state["rows"], row

    def rows_of(self, rows: Rows) -> list[Row]:
        return python_rows_of(rows)

    def _init_state_dict(self) -> Mapping[str, object]:
        self._state_dict: Any = {"rows": 0, "type": self.kind}
        return self._state_dict

    @property
    def num_shards(self) -> int:
        return self.ex_iterable.num_shards

    def _over(self, ex_iterable: Stage) -> "OwnStage":
        result = copy.copy(self)
        result.ex_iterable, result._state_dict = ex_iterable, None
        return result

    def shuffle_data_sources(self, generator: np.random.Generator) -> "OwnStage":
        return self._over(self.ex_iterable.shuffle_data_sources(generator))

    def shard_data_sources(self, *args: object, **kwargs: object) -> "OwnStage":
        return self._over(self.ex_iterable.shard_data_sources(*args, **kwargs))

    def reshard_data_sources(self) -> "OwnStage":
        return self._over(self.ex_iterable.reshard_data_sources())
