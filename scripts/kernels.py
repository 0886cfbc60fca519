"""Install, lint, fuzz or package the kernels in native/: python scripts/kernels.py ACTION

They need a C compiler, libjpeg-turbo and libdeflate. The libraries come from the system, or else
from conda-forge into .tools/codecs.
"""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from setup_julia import ROOT, TOOLS, conda_install, say

NATIVE, CODECS = ROOT / "native", TOOLS / "codecs"
SOURCES = sorted(map(str, NATIVE.glob("src/*.c")))
COMPILER = shlex.split(os.environ.get("CC", "cc"))
WARNINGS = ["-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Werror"]
PROBE = """#include <stdio.h>
#include <jpeglib.h>
#include <libdeflate.h>
int main(void) { jpeg_skip_scanlines(0, 0); return !libdeflate_alloc_decompressor(); }
"""


def run(*command: object, env: dict[str, str] | None = None) -> None:
    # The venv's programs come first, as if it were activated.
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    subprocess.run(
        list(map(str, command)), env=os.environ | {"PATH": path} | (env or {}), check=True
    )


def links(compile_flags: list[str], link_flags: list[str]) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        command = [*COMPILER, *compile_flags, "-xc", "-", *link_flags, "-ljpeg", "-ldeflate"]
        done = subprocess.run(
            [*command, "-o", f"{folder}/probe"], input=PROBE.encode(), capture_output=True
        )
    return done.returncode == 0


def find_libraries() -> tuple[list[str], list[str]] | None:
    """The flags for compiling and for linking."""
    if not shutil.which(COMPILER[0]):
        return None
    if links([], []):
        return [], []
    flags = ["-isystem", str(CODECS / "include")], [f"-L{CODECS}/lib", f"-Wl,-rpath,{CODECS}/lib"]
    if not links(*flags):
        conda_install(CODECS, "libjpeg-turbo", "libdeflate")
    return flags if links(*flags) else None


def pip(verb: str, flags: tuple[list[str], list[str]], *arguments: object) -> None:
    env = {"CFLAGS": shlex.join(flags[0]), "LDFLAGS": shlex.join(flags[1])}
    run(sys.executable, "-m", "pip", verb, "--quiet", "--no-deps", *arguments, NATIVE, env=env)


def fuzz(flags: tuple[list[str], list[str]], seconds: str) -> None:
    """It needs clang, with its sanitizers' run-time library."""
    program, corpus = TOOLS / "fuzz", TOOLS / "fuzz-corpus"
    checks = ["-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all"]
    sources = [*SOURCES, NATIVE / "fuzz" / "fuzz.c"]
    libraries = [*flags[1], "-ljpeg", "-ldeflate", "-lm"]
    run(
        "clang",
        "-g",
        "-O1",
        "-fno-strict-aliasing",
        *checks,
        *flags[0],
        *sources,
        *libraries,
        "-o",
        program,
    )
    run(sys.executable, NATIVE / "fuzz" / "seeds.py", corpus)
    run(program, corpus, f"-max_total_time={seconds}", f"-artifact_prefix={TOOLS}/", "-timeout=20")


def main(action: str, seconds: str = "600") -> None:
    TOOLS.mkdir(exist_ok=True)
    if (flags := find_libraries()) is None:
        missing = (
            "The kernels need a C compiler, libjpeg-turbo and libdeflate (see docs/install.md)"
        )
        if action in ("wheel", "fuzz") or os.environ.get("HFBRIDGE_REQUIRE_KERNELS"):
            sys.exit(missing)
        return say(f"{missing}. Going on without them: images are read through Pillow")
    if action == "install":
        say("Building the kernels")
        pip("install", flags, "--force-reinstall")
        (TOOLS / ".kernels").touch()
    elif action == "lint":
        run(*COMPILER, "-fsyntax-only", *WARNINGS, *flags[0], *SOURCES)
        run("clang-format", "--dry-run", "--Werror", *NATIVE.glob("*/*.[ch]"))
        run("clang-tidy", "--quiet", *SOURCES, "--", *flags[0])
    elif action == "wheel":
        with tempfile.TemporaryDirectory() as folder:
            pip("wheel", flags, "--wheel-dir", folder)
            run("auditwheel", "repair", "--wheel-dir", ROOT / "dist", *Path(folder).iterdir())
    elif action == "fuzz":
        fuzz(flags, seconds)
    else:
        sys.exit(f"there is no action {action!r}")


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except subprocess.CalledProcessError as failure:
        sys.exit(f"{failure.cmd[0]} failed")
