"""The `hfbridge` command."""

import argparse
import io
import math
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from .. import __version__
from ..support.terminal import one_line


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    arguments = vars(_parser().parse_args(argv))
    command = arguments.pop("command")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # data can hold any character
    try:
        if command == "doctor":
            from .doctor import doctor

            return doctor()
        if command == "cache":
            from .cache import show_cache

            show_cache(**arguments)
            return 0
        if command == "install-kernels":
            from .kernels import install_kernels

            install_kernels()
            return 0
        from .inspect import inspect

        inspect(**arguments)
        return 0
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as under `| head`; the flush at exit must not fail again
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except Exception as error:
        if os.environ.get("HFBRIDGE_TRACEBACK"):
            raise
        reason = " ".join(str(error).split()) or type(error).__name__
        print(f"hfbridge {command}: {one_line(reason, 400)}", file=sys.stderr)
        return 1


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}; see `{self.prog} --help`\n")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="hfbridge", description="Look at a dataset, or see to the installation.")
    parser.add_argument("--version", action="version", version=f"hfbridge {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    summary = "show a dataset's splits, columns, shapes, classes and reading speed"
    add = commands.add_parser("inspect", help=summary, description=summary).add_argument
    add(
        "dataset",
        help="a name on the Hub, a folder of data files, a folder written by save_to_disk, "
        "or one CSV, JSON, Parquet or Arrow file",
    )
    add("--config", metavar="NAME", help="which configuration, if the dataset has several")
    add("--split", metavar="NAME", help="only this split")
    add("--sheet", metavar="FILE.png", help="write a labelled contact sheet of the first split")
    add(
        "--column",
        metavar="NAME",
        help="the images or audio for --sheet (default: the first such column)",
    )
    add("--seconds", type=_seconds, default=1.0, help="how long to read each split (default: 1)")

    summary = "list what the cache holds, or clear it"
    add = commands.add_parser("cache", help=summary, description=summary).add_argument
    add("folder", nargs="?", help="the cache's folder (default: HFBRIDGE_CACHE_DIR)")
    add(
        "--clear",
        nargs="?",
        const="",
        metavar="TEXT",
        help="remove everything, or what has TEXT in its name",
    )

    summary = "show the versions in use, and the cure for each known clash"
    commands.add_parser("doctor", help=summary, description=summary)

    summary = "build the image kernels, and install them into this Python"
    commands.add_parser("install-kernels", help=summary, description=summary)
    return parser


def _seconds(text: str) -> float:
    try:
        seconds = float(text)
    except ValueError:
        seconds = math.nan
    if not 0 < seconds < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number above 0")
    return seconds
