"""Masked arrays that make it hard to lose a null.

numpy drops a mask in many functions, and then shows what lay under it. Here that is NaN or NaT
where the dtype has one, and the functions that join arrays keep the mask.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..pickling import makes, rebuild
from .arrays import Array
from .trees import instances, map_leaves

_JOINS = {np.concatenate, np.stack, np.vstack, np.hstack, np.dstack, np.column_stack, np.block}
_SEQUENCES = instances(list, tuple)
makes("masked array")(lambda: Masked(np.empty(0, np.int8), np.empty(0, bool)))


class Masked(np.ma.MaskedArray):
    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        count = 2 if function is np.append else 1 if function in _JOINS else 0
        if not count or len(args) < count or kwargs.get("out") is not None:
            return super().__array_function__(function, types, args, kwargs)
        arrays, rest = list(args[:count]), args[count:]
        data = function(*map_leaves(np.ma.getdata, arrays, _SEQUENCES), *rest, **kwargs)
        axis = {"axis": kwargs["axis"]} if "axis" in kwargs else {}
        masks = map_leaves(np.ma.getmaskarray, arrays, _SEQUENCES)
        return masked(data, function(*masks, *rest, **axis))

    def __reduce__(self) -> tuple[object, ...]:
        return rebuild, ("masked array",), self.__getstate__()


def masked(data: Array, mask: Array) -> Masked:
    """`data` with these entries null. It is changed in place, so it must be the caller's own."""
    return _blanked(Masked(data, mask))


def _blanked(array: Masked) -> Masked:
    if isinstance(array, Masked) and array.dtype.kind in "fmM" and array.flags.writeable:
        blank = np.array("nan" if array.dtype.kind == "f" else "NaT", array.dtype)
        np.copyto(array.data, blank, where=np.ma.getmask(array))
    return array


def _blanking(name: str) -> Callable[..., Masked]:
    """Wrap a method that can turn integers into floats, so that masked zeros become NaN."""
    method = getattr(np.ma.MaskedArray, name)
    return lambda *args, **kwargs: _blanked(method(*args, **kwargs))


for _operation in ("add", "sub", "mul", "truediv", "floordiv", "pow"):
    for _name in (f"__{_operation}__", f"__r{_operation}__"):
        setattr(Masked, _name, _blanking(_name))
Masked.astype = _blanking("astype")  # type: ignore[method-assign]
