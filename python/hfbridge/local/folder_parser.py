"""Makes the rows of an image, audio or video folder, from its metadata files or from its zips."""

import os
import re
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import datasets
import pyarrow as pa
import pyarrow.compute as pc

from ..arrow.widening import LISTS, with_items
from ..pickling import Fields, Pickled
from ..upstream.internals import FOLDER_BUILDERS, cast_array_to_feature
from .builder import Parser, Segment
from .messages import QUIET, FileError, Reporter
from .text import name_of

_TEXT = (datasets.Value("string"), datasets.Value("large_string"))


def unpacked(path: str) -> str:
    """Where a member of a zip would be if the zip were unpacked in place. Other paths stay."""
    member, _, archive = path.removeprefix("zip://").partition("::")
    return os.path.join(os.path.dirname(archive), member) if archive else path


def label_of(path: str) -> str:
    return os.path.basename(os.path.dirname(unpacked(path)))


def is_media(kind: str, path: str) -> bool:
    return os.path.splitext(unpacked(path))[1].lower() in FOLDER_BUILDERS[kind].EXTENSIONS


@dataclass(eq=False)
class FolderParser(Pickled, kind="folder parser"):
    """Reads a metadata file as any table, with media in place of its `*file_name` columns.

    Given a media file or a zip instead, it makes a row of each file.
    """

    kind: str
    zips: dict[str, list[str]]  # the media in each
    metadata: Parser[Any] | None
    labels: Sequence[str] = ()
    declared: datasets.Features | None = None
    filters: pc.Expression | None = None

    def __post_init__(self) -> None:
        self._members: dict[str, list[str]] = {}  # by the paths that metadata may know them by
        for archive, members in self.zips.items():
            for member in members:
                in_own_folder = f"{archive[:-4]}/{member.removeprefix('zip://').partition('::')[0]}"
                for path in unpacked(member), in_own_folder:
                    self._members.setdefault(path, []).append(member)

    def _fields(self) -> Fields:
        return {name: vars(self)[name] for name in self.__dataclass_fields__}

    def _restore(self, fields: Fields) -> None:
        FolderParser.__init__(self, **fields)
        self.features(QUIET)

    def segments(self, path: str, report: Reporter) -> Generator[Segment, None, None]:
        if self.metadata and path not in self.zips and not is_media(self.kind, path):
            for segment in self.metadata.segments(path, report):
                yield Segment(path, segment.size, segment)
        elif files := self.zips.get(path, [path]):
            yield Segment(path, 1 << 20, files)

    def scan(self, segment: Segment) -> None:
        if self.metadata and not isinstance(segment.rows, list):
            self.metadata.scan(segment.rows)

    def features(self, report: Reporter) -> datasets.Features:
        builder = FOLDER_BUILDERS[self.kind]
        found = {builder.BASE_COLUMN_NAME: builder.BASE_FEATURE()}
        if self.labels:
            found["label"] = datasets.ClassLabel(names=self.labels)
        if self.metadata:
            self.stored = self.metadata.features(report)
            found = self.with_media(self.stored)
        self.given = self.declared or datasets.Features(found)
        return self.given

    def table(self, segment: Segment, report: Reporter) -> pa.Table:
        if self.metadata and not isinstance(segment.rows, list):
            table = self._filtered(self.metadata.table(segment.rows, report))
            columns = self.located(table, lambda name: self.find(segment.file, name, report))
        else:
            files = {FOLDER_BUILDERS[self.kind].BASE_COLUMN_NAME: segment.rows}
            labels = {"label": list(map(label_of, segment.rows))} if self.labels else {}
            table = self._filtered(pa.table(files | labels))
            columns = {name: table[name] for name in table.column_names}
        schema, arrays = self.given.arrow_schema, []
        for (name, feature), type in zip(self.given.items(), schema.types, strict=True):
            cells = columns.get(name, pa.nulls(len(table), type))
            arrays.append(cells if cells.type == type else cast_array_to_feature(cells, feature))
        return pa.Table.from_arrays(arrays, schema=schema)

    def _filtered(self, table: pa.Table) -> pa.Table:
        return table if self.filters is None else table.filter(self.filters)

    def columns(self, fields: Mapping[str, object]) -> dict[str, str]:
        """For each field that names files, its column: `mask_file_name` gives `mask`."""
        found, usual = {}, FOLDER_BUILDERS[self.kind].BASE_COLUMN_NAME
        for key, feature in fields.items():
            if match := re.fullmatch(r"(?:(.*)_)?file_name(s?)", key, re.IGNORECASE):
                item = getattr(feature, "feature", None) if match[2] else feature
                if item in _TEXT or key == "file_name":
                    found[key] = match[1] or usual + match[2].lower()
        return found

    def with_media(self, feature: Any) -> Any:
        """A feature of the metadata, with media in place of file names at any depth."""
        if isinstance(feature, LISTS):
            return replace(feature, feature=self.with_media(feature.feature))
        if not isinstance(feature, dict):
            return feature
        columns, media, fields = self.columns(feature), FOLDER_BUILDERS[self.kind].BASE_FEATURE, {}
        for key, each in feature.items():
            if key in columns:
                many = isinstance(each, LISTS)
                fields[columns[key]] = datasets.List(media()) if many else media()
            elif key not in columns.values():
                fields[key] = self.with_media(each)
        return fields

    def located(self, table: pa.Table, find: Callable[[str], str]) -> dict[str, pa.Array]:
        """The columns of metadata, with the path that `find` gives in place of each file name."""

        def convert(cells: pa.Array, feature: Any, are_names: bool) -> pa.Array:
            if not are_names and self.with_media(feature) == feature:
                return cells
            if isinstance(feature, LISTS):
                return with_items(cells, lambda items: convert(items, feature.feature, are_names))
            if are_names:
                names = cells.cast(pa.string()).to_pylist()
                return pa.array([find(name) if name else None for name in names], pa.string())
            new = renamed(zip(cells.type.names, cells.flatten(), strict=True), feature)
            return pa.StructArray.from_arrays(new.values(), list(new), mask=cells.is_null())

        def renamed(fields: Iterable[tuple[str, pa.Array]], features: Any) -> dict[str, pa.Array]:
            columns = self.columns(features)
            return {
                columns.get(key, key): convert(cells, features[key], key in columns)
                for key, cells in fields
                if key not in columns.values()
            }

        return renamed(((n, table[n].combine_chunks()) for n in table.column_names), self.stored)

    def find(self, metadata: str, name: str, report: Reporter) -> str:
        """The file that a metadata file means: beside it, in its own zip, or in a zip beside it."""
        folder, archive = os.path.dirname(unpacked(metadata)), metadata.partition("::")[2]
        path = os.path.normpath(os.path.join(folder, name.replace("\\", "/")))
        if "://" in name or not path.startswith(folder + "/"):
            raise FileError(f"{name_of(metadata)}: file_name {name!r} is outside its folder")
        if name != name.strip() and path not in self._members and not os.path.exists(path):
            return self.find(metadata, name.strip(), report)
        members = self._members.get(path, [])
        if not (own := [each for each in members if each.endswith(f"::{archive}")]):
            if os.path.exists(path):
                return path
            if len(members) > 1:
                both = " or ".join(map(name_of, members))
                raise FileError(f"{name_of(metadata)}: file_name {name!r} may be {both}")
        if not members:
            report.warn(path, f"is listed in {name_of(metadata)} but does not exist", "absent")
        return (own or members or [path])[0]
