"""A strict comparison: equal values, of equal types, dtypes and shapes, in the same order."""

import datasets
import numpy as np
import pandas as pd
import pyarrow as pa
from PIL import Image


def described(value):
    """Plain data that is equal for two values only if a program could not tell them apart."""
    kind = f"{type(value).__module__}.{type(value).__name__}"
    if isinstance(value, datasets.Column):
        return kind, described(list(value))
    if hasattr(value, "keys") and not isinstance(value, pd.DataFrame | pd.Series):
        return kind, [(name, described(value[name])) for name in value]
    if isinstance(value, list | tuple):
        return kind, list(map(described, value))
    if isinstance(value, Image.Image):
        return kind, value.mode, value.size, value.format, value.tobytes()
    if isinstance(value, pd.DataFrame | pd.Series):
        return kind, str(value.dtypes), described(value.to_dict())
    if isinstance(value, pa.Table):
        return kind, str(value.schema), repr(value.to_pydict())
    if isinstance(value, pa.ChunkedArray):
        return kind, str(value.type), repr(value.to_pylist())
    if isinstance(value, np.ndarray) and value.dtype == object:
        return kind, value.shape, list(map(described, value))
    if hasattr(value, "dtype"):
        return kind, str(value.dtype), tuple(value.shape), repr(value.tolist())
    return kind, repr(value)


def outcome(read, *args):
    """What a read gives, or the type of what it raises."""
    try:
        return described(read(*args))
    except Exception as error:
        return type(error)
