"""A codec is the step that turns the files of a column into arrays."""

from typing import IO, ClassVar, NamedTuple

from ..steps import Phase, Spec, Step
from ..support.arrays import Array


class Decoded(NamedTuple):
    array: Array  # of at most three axes
    tag: int = 0  # what else the codec must remember of it, such as a sampling rate
    flaw: str | None = None  # to warn of, if the file decodes in spite of one


class Codec(Step):
    """A subclass is a frozen dataclass. Equal codecs share a store."""

    phase = Phase.DECODE
    is_row_wise = True
    noun: ClassVar[str]  # for messages, as in "the image cannot be decoded"
    store: bool = True  # whether to keep what it decodes

    def decode(self, data: bytes) -> Decoded:
        """Whatever this raises becomes a `RowError` that names the row."""
        raise NotImplementedError

    def depends_on(self) -> tuple[object, ...]:
        """What decides its arrays beside its fields and its module, such as a library's version.

        The cache that lasts keeps arrays apart by this.
        """
        return ()

    def probe(self, file: IO[bytes]) -> Spec:
        """What `decode` would give. A subclass tells that from the file's header."""
        array = self.decode(file.read()).array
        return Spec(array.shape, array.dtype)
