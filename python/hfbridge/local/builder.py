"""The builder through which `datasets` caches and streams the tables of our parsers."""

import contextlib
import json
import math
import re
from collections.abc import Generator, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

import datasets
import pyarrow as pa

from ..pickling import Pickled
from .messages import FileError, Message, MisfitError, Reporter, show
from .text import name_of

# A stream cannot start again when a type turns out wrong, so it looks further before it starts.
STREAM_SCAN = 64 << 20
_FILES_SCANNED = 8
_ARCHIVE = re.compile(r"\.(gz|gzip|bz2|xz|zst|zstd|lz4|zip|tar|tgz)$", re.IGNORECASE)


class FileSegment(Protocol):
    """Some consecutive rows of one file."""

    @property
    def size(self) -> int: ...  # in bytes


class Segment(NamedTuple):
    file: str
    size: int
    rows: Any  # in a form of the parser's choice


S = TypeVar("S", bound=FileSegment)


class Parser(Protocol[S]):
    """Segments are scanned, the features are decided, and then segments become tables."""

    def segments(self, path: str, report: Reporter) -> Generator[S, None, None]: ...
    def scan(self, segment: S) -> None: ...
    def features(self, report: Reporter) -> datasets.Features: ...
    def table(self, segment: S, report: Reporter) -> pa.Table: ...


class LocalFiles(Pickled, datasets.ArrowBasedBuilder, kind="local files"):
    """Types come from the first segment of a few files, or with `thorough` from all there is."""

    DEFAULT_WRITER_BATCH_SIZE = 20_000  # fewer chunks are quicker to write, and to read from

    def __init__(
        self, parser: Parser[S], streaming: bool, thorough: bool, **kwargs: object
    ) -> None:
        self._parser, self._streaming, self._thorough = parser, streaming, thorough
        self._told: set[str] = set()
        super().__init__(**kwargs)
        # Beside the cache, so that worker processes can add to it and a later load repeats it.
        self._log = Path(f"{self.cache_dir}.messages")

    def messages(self) -> list[Message]:
        lines = self._log.read_text("utf-8").splitlines() if self._log.exists() else []
        return [Message(*json.loads(line)) for line in lines]

    def _keep(self, *messages: Message) -> None:
        """A stream shows each topic at once. Otherwise `messages` gives them after the load."""
        if self._streaming:
            show(message for message in messages if message.topic not in self._told)
            self._told.update(message.topic for message in messages)
            return
        for message in messages:
            if (line := json.dumps([str(message.subject), *message[1:]])) not in self._told:
                self._told.add(line)
                with self._log.open("a", encoding="utf-8") as log:
                    log.write(line + "\n")

    def _info(self) -> datasets.DatasetInfo:
        return datasets.DatasetInfo()

    def _split_generators(
        self, dl_manager: datasets.DownloadManager
    ) -> list[datasets.SplitGenerator]:
        splits = {
            split: [member for path in paths for member in self._members(str(path), dl_manager)]
            for split, paths in self.config.data_files.items()
        }
        messages: list[Message] = []
        self._scan(splits, report := Reporter(messages.append))
        self.info.features = self._parser.features(report)
        if not self.info.features:
            raise FileError(f"{name_of(next(iter(splits.values()))[0])} has no columns")
        if not self._streaming:
            self._log.unlink(missing_ok=True)
        self._keep(*messages)
        return [datasets.SplitGenerator(name, {"paths": paths}) for name, paths in splits.items()]

    def _members(self, path: str, dl_manager: datasets.DownloadManager) -> list[str]:
        """The file itself, or what it holds if it is an archive of tables."""
        if not _ARCHIVE.search(path) or "::" in path or path in getattr(self._parser, "zips", ()):
            return [path]
        with blamed(path):
            dl_manager.download_config.extract_on_the_fly = True
            return list(dl_manager.iter_files(dl_manager.extract(path)))

    def _scan(self, splits: Mapping[str, list[str]], report: Reporter) -> None:
        for split, paths in splits.items():
            budget = STREAM_SCAN / len(splits) if self._streaming else 0
            budget, with_rows = math.inf if self._thorough else budget, 0
            for path in paths:
                if budget <= 0 and with_rows >= _FILES_SCANNED:
                    break
                segments = self._parser.segments(path, report)
                with blamed(path), contextlib.closing(segments):
                    for index, segment in enumerate(segments):
                        self._parser.scan(segment)
                        with_rows += index == 0
                        if (budget := budget - segment.size) <= 0:
                            break
            if not with_rows:
                others = f", nor has any other file of split {str(split)!r}" * (len(paths) > 1)
                name = name_of(paths[0]) if paths else f"split {str(split)!r}"
                raise FileError(f"{name} has no rows{others}")

    def _generate_tables(self, paths: list[str]) -> Iterator[tuple[str, pa.Table]]:
        report = Reporter(self._keep)
        for number, path in enumerate(paths):
            index = -1
            with blamed(path, self._streaming):
                for index, segment in enumerate(self._parser.segments(path, report)):
                    yield f"{number}_{index}", self._parser.table(segment, report)
            if index < 0:
                report.warn(name_of(path), "has no rows")


@contextlib.contextmanager
def blamed(path: str, streaming: bool = False) -> Iterator[None]:
    try:
        yield
    except MisfitError as error:
        if not streaming:
            raise
        raise FileError(f"{error}. A stream cannot change a type midway; pass features=") from None
    except FileError:
        raise
    except Exception as error:
        raise FileError(f"{name_of(path)}: {type(error).__name__}: {error}") from error
