"""Which files of an image, audio or video folder are loaded: each once, or named in a message."""

import os
from collections import Counter
from collections.abc import Callable
from typing import Any

import datasets
import pyarrow.parquet as pq

from ..upstream.internals import FOLDER_BUILDERS, DataFilesList
from . import folders
from .builder import Parser, blamed
from .csv.parser import CsvParser
from .folder_parser import FolderParser, is_media, label_of, unpacked
from .folders import Splits
from .json.parser import JsonParser
from .messages import QUIET, FileError, Reporter, listed
from .options import FileOptions
from .parquet import ParquetParser
from .text import name_of

_METADATA = ["metadata.csv", "metadata.jsonl", "metadata.parquet"]
_STRUCTS: FileOptions = {"on_mixed_types": None}  # no `Json` features


def mend_splits(
    splits: Splits, kind: str, folder: str, asked: object, report: Reporter
) -> tuple[Splits, list[str]]:
    """Undo the splits that `datasets` sees in the name of a class or of a few files.

    It also gives the files that are named as metadata, wherever they are.
    """
    files = folders.files_in(folder)
    present = folders.of_kind(kind, files)
    left = folders.left_out(present, splits)
    kept = [path for paths in splits.values() for path in folders.of_kind(kind, paths)]
    if left and (asked is None or str(asked).startswith("train")):
        everything = list(DataFilesList.from_patterns(["**"], base_path=folder))
        gained = set(everything).intersection(left)
        if _is_accident(kept, gained, len(splits)):
            names = listed(folders.relative(kept, folder))
            text = f"one split of all files (going by their names would give only {names})"
            report.note(folder, text)
            splits = {"train": everything}
    left = folders.left_out([*present, *filter(_is_zip, files)], splits)
    folders.warn_left_out(left, folder, folders.why_left_out(splits, folder), report)
    return _one_split_each(splits, folder, report), list(filter(_is_named_metadata, files))


def _is_accident(kept: list[str], left: set[str], splits: int) -> bool:
    """Real splits have folders of their own, or take in most files."""
    beside = {os.path.dirname(os.path.dirname(path)) for path in left}
    among = all(os.path.dirname(os.path.dirname(path)) in beside for path in kept)
    return bool(left) and among and (splits == 1 or len(left) > len(kept))


def _one_split_each(splits: Splits, folder: str, report: Reporter) -> Splits:
    claims: dict[str, list[str]] = {}
    for split, paths in splits.items():
        for path in paths:
            claims.setdefault(path, []).append(split)
    if not (twice := [path for path, names in claims.items() if len(names) > 1]):
        return splits
    for path, short in zip(twice, folders.relative(twice, folder), strict=True):
        claims[path] = [folders.outermost_split(short, claims[path])]
    text = f"splits by the outermost name ({listed(folders.relative(twice[:1], folder))} has two)"
    report.note(folder, text)
    mended = {
        split: [path for path in dict.fromkeys(paths) if claims[path] == [split]]
        for split, paths in splits.items()
    }
    return {split: paths for split, paths in mended.items() if paths}


def warn_outvoted(
    splits: Splits, files: list[str], folder: str, kind: str, report: Reporter
) -> None:
    """`datasets` takes a folder for the format of most files, which may be the annotations'."""
    for media in FOLDER_BUILDERS:
        present = folders.of_kind(media, files)
        if len(present) > max(sum(map(len, splits.values())) // 2, 1):
            why = f"The folder was read as {kind}; pass {media!r} and data_dir= for these"
            folders.warn_left_out(present, folder, why, report)


def _is_zip(path: str) -> bool:
    return path.lower().endswith(".zip")


def _is_named_metadata(path: str) -> bool:
    return os.path.basename(unpacked(path)).lower().startswith("metadata.")


class MediaFolder:
    """The files of each split, with each zip taken as if it were unpacked in place."""

    def __init__(self, kind: str, splits: Splits, options: FileOptions, report: Reporter) -> None:
        self.kind, self.splits, self.options, self.report = kind, splits, options, report
        self.zips: dict[str, list[str]] = {}
        self.files = {split: [f for p in ps for f in self._open(p)] for split, ps in splits.items()}
        self.media = {s: [p for p in ps if is_media(kind, p)] for s, ps in self.files.items()}
        self.everything = [path for paths in self.media.values() for path in paths]
        parents = {os.path.dirname(unpacked(path)) for ps in self.files.values() for path in ps}
        self.folder = os.path.commonpath(list(parents) or ["/"])
        named = (p for paths in self.files.values() for p in paths if not is_media(kind, p))
        why = "`datasets` does not take their format"
        folders.warn_left_out(folders.of_kind(kind, map(unpacked, named)), self.folder, why, report)

    def _open(self, path: str) -> list[str]:
        if not _is_zip(path):
            return [path]
        with blamed(path):
            members = list(datasets.StreamingDownloadManager().iter_files(f"zip://::{path}"))
        self.zips[path] = [member for member in members if is_media(self.kind, member)]
        inner = {part for each in self.zips[path] for part in each.partition("::")[0].split("/")}
        if "train" in inner and inner & {"test", "val", "valid", "validation"}:
            self.report.warn(path, "was read as one split; unpack it to get those that it holds")
        return members

    def plan(
        self, strays: list[str], declared: datasets.Features | None
    ) -> tuple[Splits, Callable[[], FolderParser]] | None:
        """The files that rows come from, and their parser. None for loose files alone."""
        metadata = self._metadata(strays)
        paths = [path for each in metadata.values() for path in each]
        tables = self._survey(metadata, declared) if paths else None
        labels = [] if paths else self._labels()
        if not paths and not any(self.zips.values()):
            return None
        if not paths and len(set(map(unpacked, self.everything))) < len(self.everything):
            for archive, members in self.zips.items():
                if any(os.path.exists(unpacked(member)) for member in members):
                    self.report.warn(archive, "is also unpacked here, so its files come twice")
        filters = self.options.get("filters")
        rest = labels, declared, None if filters is None else pq.filters_to_expression(filters)
        sources = {
            split: metadata[split]
            or [p for p in ps if is_media(self.kind, p)] + [p for p in ps if self.zips.get(p)]
            for split, ps in self.splits.items()
        }
        return sources, lambda: FolderParser(
            self.kind, self.zips, tables() if tables else None, *rest
        )

    def _metadata(self, strays: list[str]) -> Splits:
        """Each split's metadata files. A name in another letter case counts if none is exact."""
        if self.options.get("drop_metadata"):
            return {split: [] for split in self.splits}
        names, chosen = self.options.get("metadata_filenames", _METADATA), {}
        loaded = [path for paths in self.files.values() for path in paths]
        present = list(dict.fromkeys([*filter(_is_named_metadata, loaded), *strays]))
        for split, paths in self.files.items():
            exact = [path for path in paths if os.path.basename(unpacked(path)) in names]
            # A zip beside loose metadata is mostly the one that it was unpacked from.
            chosen[split] = (
                [path for path in exact if "::" not in path]
                or exact
                or [
                    path
                    for path in present
                    if os.path.basename(unpacked(path)).lower() in names
                    and (path in paths or self._splits_under(path) == [split])
                    and self._names_files(path)
                ]
            )
        why = f"Metadata is named {listed(names)}, lies in a split's folder and has a file_name"
        unused = [p for p in folders.left_out(present, chosen) if not is_media(self.kind, p)]
        folders.warn_left_out(list(map(unpacked, unused)), self.folder, why, self.report)
        return chosen

    def _splits_under(self, path: str) -> list[str]:
        folder = os.path.dirname(path) + "/"
        return [s for s, paths in self.splits.items() if any(p.startswith(folder) for p in paths)]

    def _names_files(self, path: str) -> bool:
        try:
            return bool(self._scanned([path]))
        except FileError:
            return False

    def _scanned(self, paths: list[str]) -> FolderParser:
        """A parser that has seen all of the metadata. Structs keep nested file names in sight."""
        parser = FolderParser(self.kind, self.zips, _table_parser(paths, _STRUCTS, None))
        for path in paths:
            with blamed(path):
                for segment in parser.segments(path, QUIET):
                    parser.scan(segment)
        if parser.features(QUIET) == parser.stored:
            wanted = f"file_name, *_file_name or *_file_names of text among {listed(parser.stored)}"
            raise FileError(f"{name_of(paths[0])} has no {wanted if parser.stored else 'rows'}")
        return parser

    def _survey(
        self, metadata: Splits, declared: datasets.Features | None
    ) -> Callable[[], Parser[Any]]:
        """Warn of what the metadata leaves out, and give a maker of its parser."""
        paths = [path for each in metadata.values() for path in each]
        parser, named = self._scanned(paths), set[str]()

        def note(name: str) -> str:
            named.add(parser.find(path, name, QUIET))
            return name

        assert parser.metadata
        for path in paths:
            for segment in parser.metadata.segments(path, QUIET):
                parser.located(parser.metadata.table(segment, QUIET), note)
        left = [p for s, ps in self.media.items() if metadata[s] for p in ps if p not in named]
        name = os.path.basename(unpacked(paths[0]))
        why = f"They are not in {name}; pass drop_metadata=True for all"
        folders.warn_left_out(list(map(unpacked, left)), self.folder, why, self.report)
        for key, column in parser.columns(parser.stored).items():
            if column in parser.stored:
                text = f"column {column!r} was left out, since {key!r} takes its name"
                self.report.warn(name_of(paths[0]), text)
        nested = [name for name, each in parser.stored.items() if parser.with_media(each) != each]
        types = declared and datasets.Features(
            {n: f if n in nested else declared.get(n, f) for n, f in parser.stored.items()}
        )
        return lambda: _table_parser(paths, _STRUCTS if nested else {}, types)

    def has_only_split_folders(self) -> bool:
        """Whether each file lies directly in a folder that names its split, and so no class."""
        parents = {split: set(map(label_of, paths)) for split, paths in self.media.items()}
        return all(len(ns) == 1 and folders.names_split(min(ns), s) for s, ns in parents.items())

    def _labels(self) -> list[str]:
        """By the rule of `datasets`: the folders' names, if there are several at one depth."""
        labels = sorted(set(map(label_of, self.everything)))
        paths = list(map(unpacked, self.everything))
        if "drop_labels" in self.options:
            return [] if self.options["drop_labels"] else labels
        depths = Counter(path.count("/") for path in paths)
        if len(depths) > 1 and len(set(map(os.path.dirname, paths))) > len(self.splits):
            usual = depths.most_common(1)[0][0]
            odd = folders.relative((p for p in paths if p.count("/") != usual), self.folder)
            text = f"has no labels, since {listed(odd)} and the other files differ in depth"
            self.report.warn(self.folder, f"{text}; drop_labels=False labels each by its folder")
        return labels if len(labels) > 1 and len(depths) == 1 else []


def _table_parser(
    paths: list[str], options: FileOptions, features: datasets.Features | None
) -> Parser[Any]:
    if len(suffixes := {os.path.splitext(unpacked(path))[1].lower() for path in paths}) > 1:
        raise FileError(f"the metadata files differ in format: {listed(map(name_of, paths))}")
    if suffixes == {".csv"}:
        return CsvParser({}, features)
    return JsonParser(options, features) if suffixes == {".jsonl"} else ParquetParser()
