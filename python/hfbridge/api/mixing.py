"""`mix`: an endless stream of several datasets or streams, in given shares."""

import math
from collections.abc import Callable, Mapping, Sequence
from numbers import Real

import datasets
import pyarrow as pa

from ..pickling import Pickled
from ..streams.blocks import join
from ..streams.mixing import MixSettings
from ..streams.packed_stage import CompiledStage
from ..support.checks import check_int
from ..upstream import encoded_cells, internals, stages
from ..upstream.features import decodes_media
from .dataset import Dataset
from .stream import IterableDataset
from .wrapper import wrap

Part = Dataset | IterableDataset


class MixStage(Pickled, CompiledStage, kind="mix stage"):
    """To `datasets` it is one shard, whose order no epoch changes."""

    kind, num_shards = "mix", 1
    # Without features, no stage above would decode its media. So it gives rows, as a `map` does.
    decodes = tags = False
    tokens: object = None

    def __init__(self, parts: Sequence[Part], mixing: MixSettings) -> None:
        super().__init__()
        self.are_datasets = [isinstance(part, Dataset) for part in parts]
        streams = [
            part.to_iterable_dataset() if isinstance(part, Dataset) else part for part in parts
        ]
        self.ex_iterables = [stages.root(stream.hf) for stream in streams]
        self.input_features, self.mixing = [part.hf.features for part in parts], mixing

    @property
    def iter_arrow(self) -> Callable[[], stages.Keyed] | None:  # type: ignore[override]
        return None if self.decodes else self._iter_arrow

    def rows_of(self, rows: stages.Rows, _: int = 0) -> list[stages.Row]:
        if not (self.decodes and isinstance(rows, pa.Table)):
            return stages.python_rows_of(rows)
        return encoded_cells.rows_of(rows, self.tokens, self.tags)

    def _over(self, *_: object, **__: object) -> "MixStage":
        return internals.unshared(self)

    shuffle_data_sources = shard_data_sources = reshard_data_sources = _over


def mix(
    sources: Mapping[str, Part | datasets.Dataset | datasets.IterableDataset],
    weights: Mapping[str, float] | None = None,
    seed: int = 0,
    *,
    column: str | None = "source",
) -> IterableDataset:
    """An endless stream of several datasets or streams. It reads as the first one does.

    Each source cycles by itself, without replacement, and in a new order each time.

    Args:
        sources: Each by its name. A column that one of them lacks is null in its rows.
        weights: Each one's share of the rows, in any unit; by default, equal ones. They hold to a
            row or two over any stretch. To make them shares of tokens, pack each source first.
        seed: It fixes the order within the sources.
        column: The name of the new column with each row's source, or None for no such column.

    >>> parts = {"web": Dataset({"x": range(100)}), "code": Dataset({"x": [-1, -2]})}
    >>> next(mix(parts, {"web": 3, "code": 1}).iter(4))["source"]
    ['web', 'code', 'web', 'web']
    """
    if not isinstance(sources, Mapping) or not sources or set(map(type, sources)) != {str}:
        raise TypeError('mix takes its sources by name, as in {"web": web, "code": code}')
    parts = {name: _part(name, source) for name, source in sources.items()}
    seed = check_int("seed", seed, 0, (1 << 63) - 1)
    names = sorted(parts)  # a Julia `Dict` has no order
    mixing = MixSettings(tuple(names), _shares(names, weights), seed, column)
    info = datasets.DatasetInfo(features=_features(parts, column))
    streams = [part.hf for part in parts.values() if isinstance(part, IterableDataset)]
    tokens = {repo: token for hf in streams for repo, token in internals.tokens(hf).items()}
    stage = MixStage([parts[name].with_format(None) for name in names], mixing)
    if info.features is None:
        known = [*stage.input_features, *(each.features for each in stages.stages_under(stage))]
        if any(decodes_media(features or {}) for features in known):
            stage.decodes, stage.tokens = True, tokens
    first = next(iter(parts.values()))
    for name, part in parts.items():
        if _steps_of(part) not in (None, _steps_of(first)):
            raise ValueError(
                f"the source {name!r} has padding or transforms that the first lacks, and a "
                "mixture reads as its first source does. Give them to the mixture, or use map"
            )
    return first._derive(datasets.IterableDataset(stage, info, token_per_repo_id=tokens))


def _steps_of(part: Part) -> str | None:
    options = part._options
    has_any = options.transforms or options.pipeline.columns
    return repr((options.transforms, options.pipeline)) if has_any else None


def _part(name: str, source: object) -> Part:
    if not isinstance(part := wrap(source), Part):
        hint = "; pick one of its splits" if isinstance(source, dict) else ""
        kind = type(source).__name__
        raise TypeError(f"the source {name!r} must be a dataset or a stream, not {kind}{hint}")
    if isinstance(part, Dataset) and not len(part):
        raise ValueError(f"the source {name!r} of the mixture has no rows")
    if isinstance(part, IterableDataset) and internals.node(part.hf) is not None:
        raise ValueError(f"the source {name!r} is split by node; let the Loader share the mixture")
    if part._format().type == "custom":
        raise ValueError(
            f"the source {name!r} has a transform of `datasets`, which no stream takes"
        )
    return part


def _shares(names: list[str], weights: Mapping[str, float] | None) -> tuple[float, ...]:
    weights = dict.fromkeys(names, 1) if weights is None else weights
    if not isinstance(weights, Mapping) or set(weights) != set(names):
        raise ValueError(f"weights must have a number for each of {names}, not {weights!r}")
    for name, weight in weights.items():
        if not (isinstance(weight, Real) and 0 <= weight < math.inf):
            raise ValueError(f"the weight of {name!r} must be finite and not negative: {weight!r}")
    if not (total := math.fsum(weights.values())):
        raise ValueError("the weights are all zero")
    return tuple(float(weights[name]) / total for name in names)


def _features(parts: Mapping[str, Part], column: str | None) -> datasets.Features | None:
    """Those that hold every source's rows, or None if a source's are not known."""
    known = {name: part.hf.features for name, part in parts.items() if part.hf.features}
    found = datasets.Features()
    for source, features in known.items():
        if column in features:
            raise ValueError(f"the source {source!r} has a column {column!r}; give another column=")
        for name, feature in features.items():
            if (common := _common(found.get(name, feature), feature)) is None:
                raise ValueError(
                    f"column {name!r} is {feature} in the source {source!r}, and {found[name]} in "
                    "an earlier one; cast, rename or remove it"
                )
            found[name] = common
    found |= {column: datasets.Value("string")} if column else {}
    return datasets.Features(found) if len(known) == len(parts) else None


def _common(one: object, other: object) -> object:
    """Numbers, text and lists of them widen. Classes and media must be the same."""
    if one == other:
        return one
    pair = [datasets.Features(x=feature) for feature in (one, other)]
    tables = [each.arrow_schema.remove_metadata().empty_table() for each in pair]
    try:
        are_plain = pair == [datasets.Features.from_arrow_schema(table.schema) for table in tables]
        return datasets.Features.from_arrow_schema(join(tables).schema)["x"] if are_plain else None
    except pa.ArrowException:
        return None
