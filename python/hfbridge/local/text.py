"""Reads a file as UTF-8 lines, whichever encoding it was saved in. chardet names the encoding."""

import codecs
import io
import itertools
import re
from collections.abc import Generator, Iterator

from ..upstream.internals import xopen
from .messages import FileError, Location, Reporter, brief
from .options import FileOptions

SEGMENT_BYTES = 1 << 19  # larger segments fall out of the CPU's cache, and load more slowly
_BLOCK_BYTES = 1 << 16
_LINE_END = re.compile(rb"\r\n|\r(?=[^\n])|\n")
_UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
# What spreadsheets write. Rarer encodings only add wrong guesses.
_CODE_PAGES = ["cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp874"]
_CODE_PAGES += ["cp932", "cp949", "gb18030", "big5", "euc_jp"]


def name_of(path: str) -> str:
    member, _, archive = path.partition("::")
    return f"{archive} ({member.partition('://')[2]})" if archive else path


def count_lines(data: bytes | bytearray) -> int:
    ends = data.count(b"\n")
    return ends + data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else ends


class TextFile(io.TextIOBase):
    """A text stream that can look ahead. `line` is the number of the line that is read next."""

    def __init__(self, path: str, options: FileOptions, report: Reporter) -> None:
        self.name, self.line, self._held = name_of(path), 1, bytearray()
        self._blocks = self._as_utf8(path, options, report)

    def close(self) -> None:
        self._blocks.close()

    def peek(self, size: int) -> bytes:
        """Whole lines of about `size` bytes in all, left to be read. One line for a size of 1."""
        while not (end := _LINE_END.search(self._held, size - 1)):
            if not self._hold(max(size + 1, 2 * len(self._held))):
                break
        return bytes(self._held[: end.end() if end else None])

    def lines(self, size: int) -> bytes:
        """What `peek` gives, as UTF-8 for Arrow."""
        return self._take(self.peek(size))

    def lines_ahead(self) -> Iterator[str]:
        """The lines that follow, left to be read."""
        seen = 0
        while data := self.peek(4 * seen + 4096)[seen:]:
            yield from io.StringIO(data.decode(), newline="")
            seen += len(data)

    def readline(self, size: int = -1) -> str:  # type: ignore[override]
        return self.lines(1).decode()

    def read(self, size: int | None = -1) -> str:
        """About `size` bytes, which may end inside a line."""
        if size is None or size < 0:
            return "".join(self)
        self._hold(size + 1)
        while size < len(self._held) and (self._held[size] >> 6 == 2 or self._held[size] == 10):
            size += 1  # neither a character nor a CR LF is cut in two
        return self._take(bytes(self._held[:size])).decode()

    def _take(self, data: bytes) -> bytes:
        del self._held[: len(data)]
        self.line += count_lines(data)
        return data

    def _hold(self, size: int) -> bool:
        """Have `size` bytes ready, or all that are left. True if any were added."""
        before = len(self._held)
        while len(self._held) < size and (block := next(self._blocks, None)) is not None:
            self._held += block
        return len(self._held) > before

    def _as_utf8(
        self, path: str, options: FileOptions, report: Reporter
    ) -> Generator[bytes, None, None]:
        encoding, errors = options.get("encoding"), options.get("encoding_errors", "strict")
        with xopen(path, "rb") as file:
            blocks = iter(lambda: file.read(_BLOCK_BYTES), b"")
            # ASCII tells nothing of the encoding, so chardet gets the first block that has more.
            for sample in blocks:
                if encoding or not sample.isascii() or b"\0" in sample:
                    break
                yield sample
            else:
                return
            sample += file.read(1 << 16) + file.readline(1 << 16)
            encoding = encoding or self._detect(sample, errors, report)
            try:
                texts = codecs.iterdecode(itertools.chain([sample], blocks), encoding, errors)
                yield next(texts, "").removeprefix("\ufeff").encode()
                yield from map(str.encode, texts)
            except UnicodeDecodeError as error:
                where = self._after(error.object[: error.start].decode(encoding, "replace"))
                near = error.object[max(error.start - 15, 0) : error.end + 15]
                raise FileError(
                    f"{where} is not valid {encoding}, near {near!r}; pass the file's encoding=, "
                    "or encoding_errors='replace' if it mixes several"
                ) from None

    def _detect(self, sample: bytes, errors: str, report: Reporter) -> str:
        import chardet

        # Column names and numbers would outweigh a few accents. UTF-16 has to stay in one piece.
        words = [word for word in sample.split() if not word.isascii()]
        found = chardet.detect(
            sample if b"\0" in sample else b"\n".join(words) + b"\n" * sample[-1:].isspace(),
            # To ask that bad bytes be replaced is to say that they are no code page's letters.
            include_encodings=_UNICODE + (_CODE_PAGES if words and errors == "strict" else []),
            no_match_encoding="utf-8",
            compat_names=False,
        )
        encoding, kind = found["encoding"], found["mime_type"]
        if not encoding and kind != "application/octet-stream" and b"\0" in sample:
            raise FileError(f"{self.name} is not a text file, but {kind}; save a workbook as CSV")
        if encoding in _UNICODE[2:]:
            report.note(self.name, f"encoding={encoding!r}")
        elif encoding and encoding not in _UNICODE:
            line = self._after(sample.partition(words[0])[0].decode()).number
            word = re.findall(r"\w{0,20}[^\0-\x7f]+\w{0,20}", sample.decode(encoding, "replace"))[0]
            shown = f"line {line} then reads {brief(word)}"
            report.note(self.name, f"encoding={encoding!r} ({shown})", topic=encoding)
        return encoding or "utf-8"

    def _after(self, text: str) -> Location:
        """Where `text` ends, if it follows all that has been decoded."""
        return Location(self.name, self.line + count_lines(self._held + text.encode()))
