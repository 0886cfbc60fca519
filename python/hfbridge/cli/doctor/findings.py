"""What the checks fill in, and how they look at other programs and their files."""

import contextlib
import os
import signal
import subprocess
import sys
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

PATIENCE = 10.0  # seconds, for each program that a check runs


class Clash(NamedTuple):
    serious: bool
    what: str
    cure: str


@dataclass
class Findings:
    facts: list[tuple[str, str, str]] = field(default_factory=list)
    clashes: list[Clash] = field(default_factory=list)

    def fact(self, name: str, value: str, detail: object = "") -> None:
        self.facts.append((name, value, str(detail)))

    def problem(self, what: str, cure: str) -> None:
        """Something is going to fail."""
        self.clashes.append(Clash(True, what, cure))

    def warning(self, what: str, cure: str) -> None:
        """Something fails in some uses only, or is slow."""
        self.clashes.append(Clash(False, what, cure))


def setting(name: str) -> str | None:
    """An option of juliacall, which takes `python -X` before the environment."""
    given = sys._xoptions.get(f"juliacall-{name.replace('_', '-')}")
    return str(given) if given else os.environ.get(f"PYTHON_JULIACALL_{name.upper()}") or None


def read_file(path: Path) -> dict[str, Any]:
    """A TOML file. One that is missing or broken is empty."""
    with contextlib.suppress(OSError, ValueError):
        return tomllib.loads(path.read_text("utf-8"))
    return {}


def output_of(*command: str) -> str:
    """What a program prints. An `OSError` says why it gave nothing."""
    pipe = subprocess.PIPE
    process = subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, start_new_session=True
    )
    with process:
        try:
            out, err = process.communicate(timeout=PATIENCE)
        except subprocess.TimeoutExpired:
            raise TimeoutError(f"it gave no answer in {PATIENCE:g} s") from None
        finally:
            if process.returncode is None:  # a hung Julia ignores gentler signals
                with contextlib.suppress(OSError, AttributeError):  # Windows has no groups
                    os.killpg(process.pid, signal.SIGKILL)
                process.kill()
    if process.returncode:
        last_words = err.decode(errors="replace").strip().splitlines()[-1:]
        raise OSError(": ".join([f"it ended with status {process.returncode}", *last_words]))
    return out.decode(errors="replace").strip()
