"""Masked arrays that make it hard to lose a null.

numpy drops a mask in many functions, and then shows what lay under it. Here that is NaN or NaT
where the dtype has one, and the functions that join arrays keep the mask.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from .arrays import Array

_JOINS = {np.concatenate, np.stack, np.vstack, np.hstack, np.dstack, np.column_stack, np.block}


class Masked(np.ma.MaskedArray):
    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        count = 2 if function is np.append else 1 if function in _JOINS else 0
        if not count or len(args) < count or kwargs.get("out") is not None:
            return super().__array_function__(function, types, args, kwargs)
        arrays, rest = list(args[:count]), args[count:]
        data = function(*_each(np.ma.getdata, arrays), *rest, **kwargs)
        axis = {"axis": kwargs["axis"]} if "axis" in kwargs else {}
        return masked(data, function(*_each(np.ma.getmaskarray, arrays), *rest, **axis))


def _each(part: Callable[[Any], Any], arrays: Any) -> Any:
    return [_each(part, a) for a in arrays] if isinstance(arrays, list | tuple) else part(arrays)


def masked(data: Array, mask: Array) -> Masked:
    """It writes under the mask, so `data` must be the caller's own."""
    return _blanked(Masked(data, mask))


def _blanked(array: Any) -> Any:
    if isinstance(array, Masked) and array.dtype.kind in "fmM" and array.flags.writeable:
        blank = np.array("nan" if array.dtype.kind == "f" else "NaT", array.dtype)
        np.copyto(array.data, blank, where=np.ma.getmask(array))
    return array


def _blanking(name: str) -> Callable[..., Any]:
    """For a method that can make floats of integers, which have zeros under their mask."""
    method = getattr(np.ma.MaskedArray, name)
    return lambda *args, **kwargs: _blanked(method(*args, **kwargs))


for _operation in ("add", "sub", "mul", "truediv", "floordiv", "pow"):
    for _name in (f"__{_operation}__", f"__r{_operation}__"):
        setattr(Masked, _name, _blanking(_name))
Masked.astype = _blanking("astype")  # type: ignore[method-assign]
