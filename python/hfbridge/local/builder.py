"""The builder through which `datasets` caches and streams the tables of our readers."""

import contextlib
import json
import math
import re
from collections.abc import Generator, Iterator, Mapping
from pathlib import Path
from typing import Any, Protocol

import datasets
import pyarrow as pa

from .notes import FileError, MisfitError, Note, Say, tell
from .text import name_of

# A stream cannot start again when a type turns out wrong, so it looks further before it starts.
STREAM_SURVEY = 64 << 20
_FILES_SURVEYED = 8
_ARCHIVE = re.compile(r"\.(gz|gzip|bz2|xz|zst|zstd|lz4|zip|tar|tgz)$", re.IGNORECASE)


class Reader(Protocol):
    """Blocks are surveyed, the features are settled, and then blocks become tables."""

    def blocks(self, path: str, say: Say) -> Generator[Any, None, None]: ...
    def survey(self, block: Any) -> None: ...
    def settle(self, say: Say) -> datasets.Features: ...
    def table(self, block: Any, say: Say) -> pa.Table: ...


class LocalFiles(datasets.ArrowBasedBuilder):
    """Types come from the first block of a few files, or with `thorough` from all there is."""

    DEFAULT_WRITER_BATCH_SIZE = 20_000  # fewer chunks are quicker to write, and to read from

    def __init__(self, reader: Reader, streaming: bool, thorough: bool, **kwargs: Any) -> None:
        self._reader, self._streaming, self._thorough = reader, streaming, thorough
        self._told: set[str] = set()
        super().__init__(**kwargs)
        # Beside the cache, so that worker processes can add to it and a later load repeats it.
        self._log = Path(f"{self.cache_dir}.notes")

    def notes(self) -> list[Note]:
        lines = self._log.read_text("utf-8").splitlines() if self._log.exists() else []
        return [Note(*json.loads(line)) for line in lines]

    def _say(self, note: Note) -> None:
        if self._streaming:
            self._tell_once([note])
        elif (line := json.dumps(note._replace(subject=str(note.subject)))) not in self._told:
            self._told.add(line)
            with self._log.open("a", encoding="utf-8") as log:
                log.write(line + "\n")

    def _tell_once(self, notes: list[Note]) -> None:
        new = [note for note in notes if (note.topic or note.text) not in self._told]
        self._told.update(note.topic or note.text for note in new)
        tell(new)

    def _info(self) -> datasets.DatasetInfo:
        return datasets.DatasetInfo()

    def _split_generators(self, dl_manager: Any) -> list[datasets.SplitGenerator]:
        splits = {
            split: [member for path in paths for member in _members(str(path), dl_manager)]
            for split, paths in self.config.data_files.items()
        }
        notes: list[Note] = []
        self._survey(splits, notes.append)
        self.info.features = self._reader.settle(notes.append)
        if not self.info.features:
            raise FileError(f"{name_of(next(iter(splits.values()))[0])} has no columns")
        if self._streaming:
            self._tell_once(notes)
        else:
            self._log.unlink(missing_ok=True)
            for note in notes:
                self._say(note)
        return [datasets.SplitGenerator(name, {"paths": paths}) for name, paths in splits.items()]

    def _survey(self, splits: Mapping[str, list[str]], say: Say) -> None:
        for split, paths in splits.items():
            budget = STREAM_SURVEY / len(splits) if self._streaming else 0
            budget, with_rows = math.inf if self._thorough else budget, 0
            for path in paths:
                if budget <= 0 and with_rows >= _FILES_SURVEYED:
                    break
                with _blamed(path), contextlib.closing(self._reader.blocks(path, say)) as blocks:
                    for index, block in enumerate(blocks):
                        self._reader.survey(block)
                        with_rows += index == 0
                        if (budget := budget - block.size) <= 0:
                            break
            if not with_rows:
                others = f", nor has any other file of split {str(split)!r}" * (len(paths) > 1)
                name = name_of(paths[0]) if paths else f"split {str(split)!r}"
                raise FileError(f"{name} has no rows{others}")

    def _generate_tables(self, paths: list[str]) -> Iterator[tuple[str, pa.Table]]:
        for number, path in enumerate(paths):
            index = -1
            with _blamed(path, self._streaming):
                for index, block in enumerate(self._reader.blocks(path, self._say)):
                    yield f"{number}_{index}", self._reader.table(block, self._say)
            if index < 0:
                self._say(Note(name_of(path), "has no rows"))


def _members(path: str, dl_manager: Any) -> list[str]:
    """The file itself, or what it holds if it is an archive."""
    if not _ARCHIVE.search(path):
        return [path]
    with _blamed(path):
        dl_manager.download_config.extract_on_the_fly = True
        return list(dl_manager.iter_files(dl_manager.extract(path)))


@contextlib.contextmanager
def _blamed(path: str, streaming: bool = False) -> Iterator[None]:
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
