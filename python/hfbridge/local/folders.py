"""Which files of a folder are loaded, and a word about those that are not."""

import os
import re
from collections.abc import Iterable, Mapping

from ..upstream.internals import SPLIT_KEYWORDS
from .messages import Reporter, listed

Splits = Mapping[str, list[str]]

_LITTER = {"__MACOSX", "__pycache__", ".git", ".cache", ".ipynb_checkpoints", ".thumbnails"}
_LITTER |= {"dataset_info.json", "dataset_infos.json", "dataset_dict.json", "config.json"}
_COMPRESSED = r"(\.(gz|bz2|xz|zst|lz4))?$"
KINDS = {
    "csv": re.compile(rf"\.(csv|tsv|tab){_COMPRESSED}", re.IGNORECASE),
    "json": re.compile(rf"\.(json|jsonl|ndjson){_COMPRESSED}", re.IGNORECASE),
    "imagefolder": re.compile(
        r"\.(a?png|jpe?g|jpe|jfif|jp2|j2k|jxl|gif|bmp|tiff?|webp|avif|hei[cf]|p[bgpn]m|tga|qoi|svg)$",
        re.IGNORECASE,
    ),
    "audiofolder": re.compile(r"\.(wav|flac|mp3|og[ga]|opus|m4a|aac|aiff?|wma)$", re.IGNORECASE),
    "videofolder": re.compile(r"\.(mp4|m4v|mkv|avi|mov|webm|mpe?g|wmv)$", re.IGNORECASE),
    "parquet": re.compile(r"\.parquet$", re.IGNORECASE),
    "webdataset": re.compile(r"\.tar$", re.IGNORECASE),
}


def files_in(folder: str) -> list[str]:
    """Every file, also the hidden and linked ones that `datasets` passes over."""
    found, entered = [], set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        entered.add(os.path.realpath(parent))
        folders[:] = [
            name
            for name in sorted(folders)
            if name not in _LITTER
            and not (os.path.islink(at := f"{parent}/{name}") and os.path.realpath(at) in entered)
        ]
        for name in sorted(names):
            if name not in _LITTER and not name.startswith("._"):
                found.append(os.path.join(parent, name))
    return found


def of_kind(kind: str, paths: Iterable[str]) -> list[str]:
    return list(filter(KINDS[kind].search, paths))


def left_out(present: Iterable[str], splits: Splits) -> list[str]:
    loaded = {path for paths in splits.values() for path in paths}
    return [path for path in present if path not in loaded]


def warn_left_out(paths: list[str], folder: str, why: str, report: Reporter) -> None:
    if paths:
        count = "1 file was" if len(paths) == 1 else f"{len(paths)} files were"
        report.warn(folder, f"{count} left out: {listed(relative(paths, folder))}. {why}")


def why_left_out(splits: Splits, folder: str) -> str:
    firsts = [f"{str(name)!r} ({listed(relative(p[:1], folder))})" for name, p in splits.items()]
    return (
        f"The splits are {', '.join(firsts)}. Files outside them are not loaded, nor those "
        "that are hidden, behind a link or of another format; pass data_files= to choose"
    )


def relative(paths: Iterable[str], folder: str) -> list[str]:
    return [path.removeprefix(folder).lstrip("/") for path in paths]


def names_split(path: str, split: str) -> re.Match[str] | None:
    words = "|".join(map(re.escape, SPLIT_KEYWORDS.get(split, [split])))
    return re.search(rf"(?<![^-._ 0-9/])({words})(?![^-._ 0-9/])", path)


def outermost_split(path: str, candidates: list[str]) -> str:
    """Of the splits that claim test/train/1.png, the one whose folder comes first."""
    return min(candidates, key=lambda s: m.start() if (m := names_split(path, s)) else len(path))
