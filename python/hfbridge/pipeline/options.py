"""How a wrapper reads, apart from what it reads."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ..pickling import Pickled
from .entries import Pipeline

Transform = Callable[[Any], Any]


@dataclass(frozen=True)
class Format(Pickled, kind="format"):
    """The arguments of `datasets`' `set_format`."""

    type: str | None
    columns: list[str] | None = None
    output_all_columns: bool = False
    kwargs: Mapping[str, Any] = field(default_factory=dict)

    @property
    def native(self) -> bool:
        """Whether our readers serve it. Anything else goes through `datasets`' formatter."""
        known = {"numpy": {"dtype"}, "torch": {"dtype", "device"}}.get(self.type or "")
        return known is not None and known >= set(self.kwargs)


@dataclass(frozen=True)
class Options(Pickled, kind="options"):
    """What we add to the wrapped object's own format, which stays the one source of that.

    Derived datasets inherit these.
    """

    # Wrapping leaves an unformatted object as it is, so `map` callbacks still see plain values.
    numpy_by_default: bool = True
    julia: bool = False  # numpy batches are handed on to Julia
    batch_transform: Transform | None = None
    jltransform: Transform | None = None
    pipeline: Pipeline = field(default_factory=Pipeline)
    # Streams only: `datasets` keeps just the name of their format, and not who sharded them.
    stream_format: Format | None = None
    sharded_in_worker: bool = False

    @property
    def transforms(self) -> list[Transform]:
        return [f for f in (self.batch_transform, self.jltransform) if f is not None]
