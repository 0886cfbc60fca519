"""`hfbridge install-kernels`: build the image kernels, and install them into this Python.

They need a C compiler, libjpeg-turbo and libdeflate. What the system lacks comes from conda-forge.
"""

import importlib.util
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..media.images import native

_IN_WHEEL = Path(__file__).parents[1] / "native_source"
_SOURCE = _IN_WHEEL if _IN_WHEEL.is_dir() else Path(__file__).parents[3] / "native"
_USES_NOTHING = "#include <stdio.h>\nint main(void) { return 0; }"
_USES_CODECS = """#include <stdio.h>
#include <jpeglib.h>
#include <libdeflate.h>
int main(void) { jpeg_skip_scanlines(0, 0); return !libdeflate_alloc_decompressor(); }
"""
_HOW = (
    "Install them (on Debian and Ubuntu: sudo apt install gcc libjpeg-dev libdeflate-dev), or put "
    "micromamba, mamba or conda on PATH, which then fetches them"
)


class BuildError(RuntimeError):
    """The kernels cannot be built or installed here."""


class Toolchain(NamedTuple):
    compiler: Sequence[str]
    compile_flags: Sequence[str] = ()
    link_flags: Sequence[str] = ()

    def builds(self, program: str, *libraries: str) -> bool:
        command = [*self.compiler, *self.compile_flags, "-xc", "-", *self.link_flags, *libraries]
        if not shutil.which(command[0]):
            return False
        with tempfile.TemporaryDirectory() as folder:
            command += ["-o", os.path.join(folder, "probe")]
            done = subprocess.run(command, input=program.encode(), capture_output=True)
        return done.returncode == 0

    @property
    def has_codecs(self) -> bool:
        return self.builds(_USES_CODECS, "-ljpeg", "-ldeflate")

    def using(self, prefix: Path) -> "Toolchain":
        """With the libraries under `prefix`, where the kernels will also look for them."""
        lib = prefix / "lib"
        compile_flags = [*self.compile_flags, "-isystem", str(prefix / "include")]
        link_flags = [*self.link_flags, f"-L{lib}", f"-Wl,-rpath,{lib}"]
        return Toolchain(self.compiler, compile_flags, link_flags)

    @property
    def environment(self) -> dict[str, str]:
        return dict(zip(("CC", "CFLAGS", "LDFLAGS"), map(shlex.join, self), strict=True))


def find_toolchain(folder: Path) -> Toolchain:
    """What has to be fetched goes into `folder`. Its "codecs" must stay there."""
    named = {"CC": "cc", "CFLAGS": "", "LDFLAGS": ""}
    found = Toolchain(*(shlex.split(os.environ.get(name) or named[name]) for name in named))
    if not found.builds(_USES_NOTHING):
        found = found._replace(compiler=[str(folder / "compiler" / "bin" / "cc")])
        if not found.builds(_USES_NOTHING):
            _fetch(folder / "compiler", "c-compiler")
    for each in (found, found.using(Path(sys.prefix)), fetched := found.using(folder / "codecs")):
        if each.has_codecs:
            return each
    _fetch(folder / "codecs", "libjpeg-turbo", "libdeflate")
    if not fetched.has_codecs:
        raise BuildError(f"{found.compiler[0]} cannot link libjpeg-turbo and libdeflate. {_HOW}")
    return fetched


def _program(*names: str) -> str | None:
    """Those of this Python's own environment come first, as if it were activated."""
    path = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
    return next(filter(None, (shutil.which(name, path=path) for name in names)), None)


def _fetch(prefix: Path, *packages: str) -> None:
    if (conda := _program("micromamba", "mamba", "conda")) is None:
        raise BuildError(f"the kernels need a C compiler, libjpeg-turbo and libdeflate. {_HOW}")
    print(f"Fetching {' and '.join(packages)} from conda-forge into {prefix}", flush=True)
    shutil.rmtree(prefix, ignore_errors=True)
    create = [conda, "create", "--yes", "--prefix", str(prefix)]
    _run([*create, "--override-channels", "--channel", "conda-forge", *packages], {})


def _run(command: list[str], environment: dict[str, str]) -> None:
    """What it prints is shown only if it fails."""
    done = subprocess.run(
        command, env=os.environ | environment, capture_output=True, errors="replace"
    )
    if status := done.returncode:
        print(done.stdout, done.stderr, sep="", file=sys.stderr)
        raise BuildError(f"`{shlex.join(command)}` ended with status {status}")


def _installer() -> list[str]:
    if importlib.util.find_spec("pip"):
        return [sys.executable, "-m", "pip", "install"]
    if uv := _program("uv"):
        return [uv, "pip", "install", "--python", sys.executable, "--no-cache"]
    raise BuildError(f"this Python has no pip. Run `{sys.executable} -m ensurepip`, or install uv")


def build(toolchain: Toolchain) -> None:
    options = ["--no-deps", "--force-reinstall"]
    _run([*_installer(), *options, str(_SOURCE)], toolchain.environment)


def install_kernels() -> None:
    if sys.platform == "win32":
        raise BuildError("the kernels cannot be built on Windows; Pillow reads images there")
    _installer()  # before anything is fetched
    folder = Path(sys.prefix, "share", "hfbridge")
    try:
        toolchain = find_toolchain(folder)
        print(f"Building the image kernels for {sys.executable}", flush=True)
        build(toolchain)
    finally:
        shutil.rmtree(folder / "compiler", ignore_errors=True)
    if reason := native.reload():
        raise BuildError(f"they are installed, but {reason}. If it is running, restart Julia")
    print("The image kernels are {}: {}.".format(*native.summary()), flush=True)
