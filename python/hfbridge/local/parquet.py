"""Parquet files that differ in types or classes, where `datasets` forces the first one's on all."""

from collections.abc import Generator, Iterator, Sequence

import datasets
import pyarrow as pa
import pyarrow.parquet as pq

from ..arrow.from_arrays import maps_as_lists
from ..arrow.widening import fitted, wider
from ..pickling import Pickled
from ..upstream import internals
from .builder import Segment, blamed
from .messages import Reporter

STREAM_FILES = 64  # of a split, whose footers a stream reads before it starts


class ParquetParser(Pickled, kind="parquet parser"):
    """For the metadata of a media folder."""

    _schema = pa.schema([])

    def segments(self, path: str, report: Reporter) -> Generator[Segment, None, None]:
        with internals.xopen(path, "rb") as file:
            for batch in pq.ParquetFile(file, pre_buffer=False).iter_batches(use_threads=False):
                yield Segment(path, batch.nbytes, pa.table(batch))

    def scan(self, segment: Segment) -> None:
        both = [segment.rows.schema, self._schema]
        self._schema = pa.unify_schemas(both, promote_options="permissive")

    def features(self, report: Reporter) -> datasets.Features:
        return datasets.Features.from_arrow_schema(self._schema)

    def table(self, segment: Segment, report: Reporter) -> pa.Table:
        return fitted(segment.rows, self.features(report))


class ParquetParts(Pickled, internals.Parquet, kind="parquet parts"):
    """The builder of `datasets`, but it passes over empty parts and changes no value."""

    def _cast_table(self, table: pa.Table) -> pa.Table:
        table = maps_as_lists(table)
        if self.config.features is None:
            table = fitted(table, self.info.features)
        return super()._cast_table(table)

    def _generate_tables(
        self, files: list[str], row_groups_list: list[Sequence[int] | None]
    ) -> Iterator[tuple[str, pa.Table]]:
        for number, (path, groups) in enumerate(zip(files, row_groups_list, strict=True)):
            with blamed(path):
                footer = pq.read_metadata(path)
                groups = groups or range(footer.num_row_groups)
                if groups := [group for group in groups if footer.row_group(group).num_rows]:
                    for index, (_, table) in enumerate(super()._generate_tables([path], [groups])):
                        yield f"{number}_{index}", table


def survey(paths: list[str], columns: list[str] | None) -> tuple[datasets.Features | None, bool]:
    """The first file's features, widened where a value needs it, and whether all are alike."""
    features, first, alike = None, None, True
    for path in paths:
        try:
            footer = pq.read_metadata(path)
        except (OSError, pa.ArrowInvalid):
            continue  # reading it raises
        stored = footer.schema.to_arrow_schema()
        schema = maps_as_lists(stored.empty_table()).schema
        alike &= bool(schema == stored and footer.num_rows and footer.row_group(0).num_rows)
        if not footer.num_rows or (first and schema.equals(first, check_metadata=True)):
            continue
        own = datasets.Features.from_arrow_schema(schema)
        own = datasets.Features({n: f for n, f in own.items() if n in (columns or own)})
        features, first = features or own, first or schema
        alike &= own == features
        for name, feature in own.items():
            if (both := wider(features.setdefault(name, feature), feature)) != features[name]:
                try:
                    for batch in pq.ParquetFile(path).iter_batches(columns=[name]):
                        fitted(maps_as_lists(pa.table(batch)), features)
                except pa.ArrowInvalid:
                    features[name], alike = both, False
    return features, alike
