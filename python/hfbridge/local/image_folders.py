"""Image folders: every image is loaded once, or named in a message."""

import os
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from typing import Any, Generic

import datasets
import pyarrow as pa

from ..pickling import Pickled
from ..upstream.internals import DataFilesList
from . import folders
from .builder import Parser, S
from .csv.parser import CsvParser
from .folders import KINDS, Splits
from .json.parser import JsonParser
from .messages import QUIET, FileError, Reporter, listed
from .options import FileOptions

METADATA = ("metadata.csv", "metadata.jsonl", "metadata.parquet")


def mend_splits(splits: Splits, folder: str, asked: object, report: Reporter) -> Splits:
    """Undo the splits that `datasets` sees in the name of a class or of a few images."""
    present = folders.files_of("imagefolder", folder)
    left = folders.left_out(present, splits)
    kept = [path for paths in splits.values() for path in _images(paths)]
    if left and (asked is None or str(asked).startswith("train")):
        everything = list(DataFilesList.from_patterns(["**"], base_path=folder))
        gained = set(everything).intersection(left)
        if _is_accident(kept, gained, len(splits)):
            names = listed(folders.relative(kept, folder))
            text = f"one split of all images (going by their names would give only {names})"
            report.note(folder, text)
            splits = {"train": everything}
            left = folders.left_out(present, splits)
    folders.warn_left_out(left, folder, folders.why_left_out(splits, folder), report)
    return _one_split_each(splits, folder, report)


def _is_accident(kept: list[str], left: set[str], splits: int) -> bool:
    """Real splits have folders of their own, or take in most images."""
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


def warn_outvoted(splits: Splits, folder: str, kind: str, report: Reporter) -> None:
    """`datasets` takes a folder for the format of most files, which may be the annotations'."""
    present = folders.files_of("imagefolder", folder)
    if len(present) > max(sum(map(len, splits.values())) // 2, 1):
        why = f"The folder was read as {kind}; pass 'imagefolder' and data_dir= for its images"
        folders.warn_left_out(present, folder, why, report)


def _images(paths: list[str]) -> list[str]:
    return list(filter(KINDS["imagefolder"].search, paths))


def has_only_split_folders(splits: Splits) -> bool:
    """Whether each image lies directly in a folder that names its split, and so no class."""
    parents = {s: {os.path.basename(os.path.dirname(p)) for p in ps} for s, ps in splits.items()}
    return all(
        len(names) == 1 and folders.names_split(min(names), s) for s, names in parents.items()
    )


def metadata_of(splits: Splits, options: FileOptions) -> Splits:
    names = () if options.get("drop_metadata") else options.get("metadata_filenames", METADATA)
    return {s: [p for p in paths if os.path.basename(p) in names] for s, paths in splits.items()}


def warn_losses(splits: Splits, options: FileOptions, known: list[str], report: Reporter) -> None:
    """Name the images that `datasets` is given and passes over. `known` are its extensions."""
    images = [path for paths in splits.values() for path in _images(paths)]
    if not images:
        return
    folder = os.path.commonpath(list({os.path.dirname(path) for path in images}))
    extensions = tuple(known)
    unknown = [path for path in images if not path.lower().endswith(extensions)]
    folders.warn_left_out(unknown, folder, "`datasets` does not take their format", report)
    images = [path for path in images if path.lower().endswith(extensions)]
    if metadata := [path for paths in metadata_of(splits, options).values() for path in paths]:
        named = {image for path in metadata for image in _named_in(path)}
        why = f"They are not in {os.path.basename(metadata[0])}; pass drop_metadata=True for all"
        folders.warn_left_out([path for path in images if path not in named], folder, why, report)
    elif "drop_labels" not in options and len({os.path.dirname(p) for p in images}) > len(splits):
        depths = Counter(path.count("/") for path in images)
        if len(depths) > 1:
            usual = depths.most_common(1)[0][0]
            odd = folders.relative((p for p in images if p.count("/") != usual), folder)
            text = f"has no labels, since {listed(odd)} and the other images differ in depth"
            report.warn(folder, f"{text}; pass drop_labels=False to label each by its folder")


def _named_in(metadata: str) -> Iterator[str]:
    """The images that a metadata file lists."""
    if metadata.endswith(".parquet"):
        import pyarrow.parquet

        batches = pyarrow.parquet.ParquetFile(metadata).iter_batches()
        rows = (row for batch in batches for row in batch.to_pylist())
    elif metadata.endswith(".csv"):
        tables = (segment.cells for segment in CsvParser({}, None).segments(metadata, QUIET))
        rows = (row for table in tables for row in table.to_pylist())
    else:
        segments = JsonParser({}, None).segments(metadata, QUIET)
        rows = (row for segment in segments for _, row in segment.records)
    for row in rows:
        yield from (_beside(metadata, name) for name in _file_names(row, False))


def _file_names(value: object, wanted: bool) -> Iterator[str]:
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _file_names(each, key.endswith(("file_name", "file_names")))
    elif isinstance(value, list):
        for each in value:
            yield from _file_names(each, wanted)
    elif wanted and isinstance(value, str):
        yield value


def _beside(metadata: str, name: str) -> str:
    return os.path.normpath(os.path.join(os.path.dirname(metadata), name.replace("\\", "/")))


def metadata_parser(metadata: Splits) -> Callable[[], Parser[Any]] | None:
    """Our parser, for the usual metadata: CSV or JSON Lines with one `file_name` in each row."""
    paths = [path for each in metadata.values() for path in each]
    suffixes = {os.path.splitext(path)[1] for path in paths}
    if not all(metadata.values()) or suffixes not in ({".csv"}, {".jsonl"}):
        return None
    kind = CsvParser if suffixes == {".csv"} else JsonParser
    probe: Parser[Any] = kind({}, None)
    for segment in probe.segments(paths[0], QUIET):
        probe.scan(segment)
        break
    features = probe.features(QUIET)
    usual = "file_name" in features and repr(features).count("file_name") == 1
    return (lambda: MetadataParser(kind({}, None))) if usual and "image" not in features else None


class MetadataParser(Pickled, Generic[S], kind="metadata parser"):
    """Reads a metadata file as any other table, with an image in place of its `file_name`."""

    def __init__(self, parser: Parser[S]) -> None:
        self._parser = parser

    def segments(self, path: str, report: Reporter) -> Generator[S, None, None]:
        return self._parser.segments(path, report)

    def scan(self, segment: S) -> None:
        self._parser.scan(segment)

    def features(self, report: Reporter) -> datasets.Features:
        pairs = self._parser.features(report).items()
        image = ("image", datasets.Image())
        return datasets.Features(dict(image if p[0] == "file_name" else p for p in pairs))

    def table(self, segment: S, report: Reporter) -> pa.Table:
        table, images = self._parser.table(segment, report), []
        for name in table["file_name"].cast(pa.string()).to_pylist():
            path = name and _beside(segment.file, name)
            if path and ("://" in name or not path.startswith(os.path.dirname(segment.file) + "/")):
                raise FileError(f"{segment.file}: file_name {name!r} is outside its folder")
            if path and not os.path.exists(path):
                report.warn(path, f"is listed in {segment.file} but does not exist", topic="absent")
            images.append({"path": path} if path else None)
        column = pa.array(images, datasets.Image().pa_type)
        return table.set_column(table.column_names.index("file_name"), "image", column)
