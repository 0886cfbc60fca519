"""A file as text, in the encoding that it was saved in."""

import codecs
import io
import re
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from typing import Any, BinaryIO, Self

import fsspec
import numpy as np
import pyarrow as pa

from .messages import FileError, Location, Reporter, brief

SEGMENT_BYTES = 1 << 19  # larger segments fall out of the CPU's cache, and load more slowly
_SAMPLE_BYTES = 1 << 16
_LINE_END = re.compile(rb"\r\n|\r|\n")
_UTF8 = re.compile(rb"\xc3[\xa0-\xbf]|\xe2\x80[\x93-\xa6]")  # an accent or a curly quote
_BOMS = {
    codecs.BOM_UTF32_LE: "utf-32",  # before UTF-16, whose mark it starts with
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_NOT_TEXT = {
    b"PK\x03\x04": "a workbook or a zip archive",
    b"\xd0\xcf\x11\xe0": "a workbook",
    b"PAR1\x15": "a Parquet file",
    b"\x1f\x8b": "a gzip archive",
}
# What spreadsheets write outside Western Europe. Rarer encodings only add wrong guesses.
_LEGACY = ["cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1252", "cp874"]
_LEGACY += ["cp932", "cp949", "gb18030", "big5", "euc_jp", "mac_roman"]
# Western text has neither runs of accented letters nor signs in the middle of its words.
_NOT_WESTERN = re.compile(
    r"[^\x00-\x7f]{4}|[À-ÿ]{3}|[A-Za-z][¡-¬¯-³¹¼-¿‰†‡ƒ][a-z]|[a-z][À-ÖØ-ÞŒŠŽŸ][a-z]"
)


def open_bytes(path: str) -> AbstractContextManager[BinaryIO]:
    """`path` is a file, or a member of an archive in fsspec's notation."""
    if "://" not in path:
        return open(path, "rb")
    return fsspec.core.OpenFile(*fsspec.core.url_to_fs(path))


def name_of(path: str) -> str:
    member, _, archive = path.partition("::")
    return f"{archive} ({member.partition('://')[2]})" if archive else path


def count_lines(text: str) -> int:
    ends = text.count("\n")
    return ends + text.count("\r") - text.count("\r\n") if "\r" in text else ends


def _count_lines(data: bytes) -> int:
    codes = np.frombuffer(data, np.uint8)
    ends = codes == ord("\n")
    if b"\r" in data:
        ends[:-1] |= (codes[:-1] == ord("\r")) & ~ends[1:]
        ends[-1] |= data.endswith(b"\r")
    return int(np.count_nonzero(ends))


class Text:
    """Reads a file from start to end. `line` is the number of the line that is read next.

    What is held is UTF-8, as Arrow takes it, so that most files are never decoded.
    """

    def __init__(self, path: str, options: Mapping[str, Any], report: Reporter) -> None:
        self.name, self.line = name_of(path), 1
        self._report, self._errors = report, options.get("encoding_errors", "strict")
        self._held, self._at, self._started = b"", 0, False
        # Another encoding can take over as long as everything has been ASCII.
        self._may_guess, self._guessed = "encoding" not in options, False
        self._use(options.get("encoding") or self._declared(path))
        self._opened = open_bytes(path)

    def __enter__(self) -> Self:
        self._file = self._opened.__enter__()
        return self

    def __exit__(self, *error: object) -> None:
        self._opened.__exit__(None, None, None)

    def peek(self, size: int) -> str:
        """What `lines` would give, left to be read."""
        end = self._line_end(size)
        return self._held[self._at : end].decode()

    def lines_ahead(self) -> Iterator[str]:
        """The lines that follow, left to be read."""
        size, seen = 1 << 12, 0
        while len(text := self.peek(size)) > seen:
            yield from io.StringIO(text[seen:], newline="")
            size, seen = 4 * max(size, len(text.encode())), len(text)

    def lines(self, size: int) -> str:
        """Whole lines of about `size` bytes in all; one line for a size of 1."""
        return self.encoded_lines(size).decode()

    def encoded_lines(self, size: int) -> bytes:
        return self._take(self._line_end(size))

    def read(self, size: int) -> str:
        """About `size` bytes, which may end inside a line."""
        self._hold(size + 1)
        end = min(self._at + size, len(self._held))
        while end < len(self._held) and (self._held[end] >> 6 == 2 or self._held[end] == 10):
            end += 1  # neither a character nor a CR LF is cut in two
        return self._take(end).decode()

    def _take(self, end: int) -> bytes:
        data, self._at = self._held[self._at : end], end
        self.line += _count_lines(data)
        return data

    def _line_end(self, size: int) -> int:
        margin = 1 << 12
        while True:
            more = self._hold(size + margin)
            end = _LINE_END.search(self._held, self._at + size - 1)
            if end and end.end() < len(self._held):
                return end.end()
            if not more:
                return len(self._held)
            margin *= 8

    def _hold(self, size: int) -> bool:
        """Have `size` bytes ready. False if the file ends before that."""
        while (missing := size - (len(self._held) - self._at)) > 0:
            raw = self._file.read(max(missing, _SAMPLE_BYTES))
            data = self._as_utf8(raw)
            if not self._started:
                data, self._started = data.removeprefix(codecs.BOM_UTF8), True
            self._held, self._at = self._held[self._at :] + data, 0
            if not raw:
                return False
        return True

    def _use(self, encoding: str) -> None:
        self._encoding = encoding
        self._decoder = codecs.getincrementaldecoder(encoding)(self._errors)

    def _as_utf8(self, raw: bytes) -> bytes:
        native = self._encoding == "utf-8" and not self._decoder.getstate()[0]
        if native and raw.isascii():
            return raw
        if native and raw[-1] > 127:
            raw += self._file.readline(1 << 12)  # mostly ends the character
        if native and _is_utf8(raw):
            self._may_guess = False
            return raw
        try:
            if self._guessed and self._encoding == "cp1252" and (found := _UTF8.search(raw)):
                raise UnicodeDecodeError("cp1252", raw, found.start(), found.end(), "is UTF-8")
            text = self._decoder.decode(raw, final=not raw)
        except UnicodeDecodeError as error:
            self._change_encoding(error)
            return self._as_utf8(error.object)
        self._may_guess = self._may_guess and text.isascii()
        return text.encode()

    def _declared(self, path: str) -> str:
        """The encoding that the first bytes give away. UTF-8 is assumed until it fails."""
        with open_bytes(path) as file:
            head = file.read(256)
        for magic, kind in _NOT_TEXT.items():
            if head.startswith(magic):
                raise FileError(f"{self.name} is not a text file: it looks like {kind}")
        found = next((name for mark, name in _BOMS.items() if head.startswith(mark)), None)
        even, odd = head[::2].count(0), head[1::2].count(0)
        if not found and abs(even - odd) > len(head) / 4:
            found = "utf-16-le" if odd > even else "utf-16-be"
        self._may_guess = found is None
        if found not in (None, "utf-8"):
            self._report.note(self.name, f"encoding={found!r}")
        return found or "utf-8"

    def _change_encoding(self, error: UnicodeDecodeError) -> None:
        raw = error.object
        before = raw[: error.start].decode(self._encoding, "replace").encode()
        number = self.line + _count_lines(self._held[self._at :] + before)
        unusual = [line for line in raw.splitlines()[:100_000] if not line.isascii()][:1000]
        invalid = [line for line in unusual if not _is_utf8(line)]
        # A short line in an Asian encoding is now and then valid UTF-8 by chance.
        mixed = len(invalid) < 0.9 * len(unusual)
        guess = _guess(invalid) if self._may_guess and not mixed else None
        if guess is None:
            near = raw[max(error.start - 15, 0) : error.end + 15]
            raise FileError(
                f"{Location(self.name, number)} is not valid {self._encoding}, near {near!r}; pass "
                "the file's encoding=, or encoding_errors='replace' if it mixes several"
            ) from None
        line = invalid[0].decode(guess, "replace")
        word = "".join(re.findall(r"\w{0,20}[^\x00-\x7f]+\w{0,20}", line)[:1])
        text = f"encoding={guess!r} (line {number} then reads {brief(word)})"
        self._report.note(self.name, text, topic=guess)
        self._may_guess, self._guessed = False, True
        self._use(guess)


def _is_utf8(data: bytes) -> bool:
    offsets = pa.py_buffer(np.array([0, len(data)], np.int64))
    try:
        text = pa.Array.from_buffers(pa.large_string(), 1, [None, offsets, pa.py_buffer(data)])
        text.validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def _guess(lines: list[bytes]) -> str | None:
    sample = b"\n".join(lines)[:_SAMPLE_BYTES]
    # A few accents are too little for statistics, which would take French for Czech.
    western = sample.decode("cp1252", "replace")
    if "\ufffd" not in western and len(_NOT_WESTERN.findall(western)) * 20 < len(lines):
        return "cp1252"
    from charset_normalizer import from_bytes

    words = re.findall(rb"(?<![A-Za-z])[A-Za-z]*+[\x80-\xff][\x40-\xff]*", sample)
    best = from_bytes(b" ".join(words), cp_isolation=_LEGACY).best()
    return best.encoding if best else None
