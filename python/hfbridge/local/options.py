"""The arguments of `load_dataset` that say how files are read, under the names of `datasets`."""

from collections.abc import Callable, Collection, Mapping
from typing import TypedDict

_Gaps = str | float | Collection[str | float]


class FileOptions(TypedDict, total=False):
    """Only what the user gave. Those that we merely hand on to a library are not listed."""

    encoding: str
    encoding_errors: str
    # CSV
    sep: str
    header: int | None
    names: list[str]
    usecols: Collection[str | int] | Callable[[str], bool]
    skiprows: int | Collection[int] | Callable[[int], bool]
    skipfooter: int
    nrows: int
    skip_blank_lines: bool
    on_bad_lines: str
    na_filter: bool
    keep_default_na: bool
    na_values: _Gaps | Mapping[str, _Gaps]
    true_values: list[str]
    false_values: list[str]
    decimal: str
    thousands: str
    converters: Mapping[str | int, Callable[[str], object]]
    # JSON
    field: str | None
    on_mixed_types: str | None
    # Folders
    drop_labels: bool
    drop_metadata: bool
    metadata_filenames: list[str]
    filters: object
