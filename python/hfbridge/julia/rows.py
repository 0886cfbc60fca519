"""A stream of the rows of a Julia iterator, and a dataset of the rows of a stream."""

import secrets
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Self

import datasets
import pyarrow as pa

from ..pickling import Fields, Pickled
from ..streams.blocks import join
from ..upstream import stages
from . import one_thread
from .columns import Stored
from .features import fitted, like

# It begins a pass. The result gives each block's columns, and then None.
Begin = Callable[[], Callable[[], Mapping[str, Stored] | None]]


class JuliaRows(Pickled, kind="julia rows"):
    """The generator of a stream. Unless features are declared, its first block fixes them."""

    def __init__(self, begin: Begin, features: datasets.Features | None, is_endless: bool) -> None:
        self.begin, self.declared, self.is_endless = begin, features is not None, is_endless
        if features is None:
            first = (begin()() or {}).items()
            features = datasets.Features({n: like(None, n, stored)[1] for n, stored in first})
        self.features = features
        one_thread.while_alive(self)

    def _restore(self, fields: Fields) -> None:
        super()._restore(fields)
        one_thread.while_alive(self)

    def __deepcopy__(self, memo: object) -> Self:
        return self  # streams copy their stages, and a Julia iterator's state must stay one

    def __call__(self) -> Iterator[tuple[int, pa.Table]]:
        row = 0
        for block in iter(self.begin(), None):
            yield row, (table := self._table(block, row))
            row += len(table)

    def _table(self, block: Mapping[str, Stored], row: int) -> pa.Table:
        if new := [name for name in block if name not in self.features]:
            raise ValueError(
                f"column {new[0]!r} appears after row {row}, but the stream's columns are "
                f"{list(self.features)}; pass features="
            )
        count = max((len(values) for values, _ in block.values()), default=0)
        arrays = [
            fitted(name, *like(wanted, name, block[name]), wanted, self.declared, row)
            if name in block
            else pa.nulls(count, self.features.arrow_schema.field(name).type)
            for name, wanted in self.features.items()
        ]
        return pa.Table.from_arrays(arrays, schema=self.features.arrow_schema)


def gathered(hf: datasets.IterableDataset, tables: Iterable[pa.Table]) -> datasets.Dataset:
    """A dataset in memory of a stream's `tables`."""
    if _is_endless(stages.root(hf)):
        raise ValueError("this stream never ends; make a dataset of stream.take(n)")
    table = join(list(tables) or [(hf.features or datasets.Features()).arrow_schema.empty_table()])
    info = hf.info.copy()
    info.features = datasets.Features.from_arrow_schema(table.schema)
    return datasets.Dataset(table, info, hf.split, fingerprint=secrets.token_hex(8))


def _is_endless(stage: stages.Stage) -> bool:
    match stages.kind(stage):
        case "source":
            return getattr(stages.generator_of(stage), "is_endless", False)
        case "take":
            return False
        case "mix":
            return True
        case "repeat" if stage.num_times is None:
            return True
        case "interleave" if stage.stopping_strategy == "first_exhausted":
            return all(map(_is_endless, stages.inputs_of(stage)))
    return any(map(_is_endless, stages.inputs_of(stage)))
