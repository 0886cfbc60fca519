"""Failing clearly under a version of a framework that lacks what we use."""

import contextlib
import sys
from collections.abc import Iterator

from packaging.version import Version

OLDEST = {
    "accelerate": "1.1",
    "lightning": "2.5.1",
    "pytorch_lightning": "2.5.1",
    "ray": "2.61",
    "transformers": "5.0",
}


@contextlib.contextmanager
def relying_on(package: str) -> Iterator[None]:
    """For code that reads a framework's objects."""
    version, oldest = sys.modules[package].__version__, OLDEST[package]
    if Version(version) < Version(oldest):
        raise RuntimeError(f"a Loader needs {package} {oldest} or later, and this is {version}")
    try:
        yield
    except AttributeError as error:
        raise RuntimeError(
            f"{package} {version} lacks something that a Loader relies on: {error}. Use a version "
            "that the manual's page on frameworks names"
        ) from error
