"""Whether images are read by the compiled kernels."""

from ...media import pool
from ...media.images import native
from .findings import Findings


def check_kernels(found: Findings) -> None:
    try:
        found.fact("image kernels", *native.summary())
        found.fact("decoding threads", str(pool.size()))
    except ValueError as error:
        found.problem(f"{error}.", "Unset it.")
