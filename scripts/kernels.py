"""Install, lint, fuzz or package the kernels in native/: python scripts/kernels.py ACTION

What the system lacks of a compiler and libraries comes from conda-forge, into .tools.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from setup_julia import ROOT, TOOLS, say

from hfbridge.cli.kernels import BuildError, Toolchain, build, find_toolchain

NATIVE = ROOT / "native"
SOURCES = sorted(map(str, NATIVE.glob("src/*.c")))
WARNINGS = ["-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-Werror"]


def run(*command: object, env: dict[str, str] | None = None) -> None:
    # The venv's programs come first, as if it were activated.
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    subprocess.run(
        list(map(str, command)), env=os.environ | {"PATH": path} | (env or {}), check=True
    )


def fuzz(toolchain: Toolchain, seconds: str) -> None:
    """It needs clang, with its sanitizers' run-time library."""
    program, corpus = TOOLS / "fuzz", TOOLS / "fuzz-corpus"
    checks = ["-fsanitize=fuzzer,address,undefined", "-fno-sanitize-recover=all"]
    sources = [*SOURCES, NATIVE / "fuzz" / "fuzz.c"]
    libraries = [*toolchain.link_flags, "-ljpeg", "-ldeflate", "-lm"]
    run(
        "clang",
        "-g",
        "-O1",
        "-fno-strict-aliasing",
        *checks,
        *toolchain.compile_flags,
        *sources,
        *libraries,
        "-o",
        program,
    )
    run(sys.executable, NATIVE / "fuzz" / "seeds.py", corpus)
    run(program, corpus, f"-max_total_time={seconds}", f"-artifact_prefix={TOOLS}/", "-timeout=20")


def main(action: str, seconds: str = "600") -> None:
    TOOLS.mkdir(exist_ok=True)
    try:
        toolchain = find_toolchain(TOOLS)
    except BuildError as missing:
        if action in ("wheel", "fuzz") or os.environ.get("HFBRIDGE_REQUIRE_KERNELS"):
            raise
        return say(f"Going on without the kernels, so Pillow reads images: {missing}")
    if action == "install":
        say("Building the kernels")
        build(toolchain)
        (TOOLS / ".kernels").touch()
    elif action == "lint":
        run(*toolchain.compiler, "-fsyntax-only", *WARNINGS, *toolchain.compile_flags, *SOURCES)
        run("clang-format", "--dry-run", "--Werror", *NATIVE.glob("*/*.[ch]"))
        run("clang-tidy", "--quiet", *SOURCES, "--", *toolchain.compile_flags)
    elif action == "wheel":
        with tempfile.TemporaryDirectory() as folder:
            pip = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps"]
            run(*pip, "--wheel-dir", folder, NATIVE, env=toolchain.environment)
            run("auditwheel", "repair", "--wheel-dir", ROOT / "dist", *Path(folder).iterdir())
    elif action == "fuzz":
        fuzz(toolchain, seconds)
    else:
        sys.exit(f"there is no action {action!r}")


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except BuildError as failure:
        sys.exit(str(failure))
    except subprocess.CalledProcessError as failure:
        sys.exit(f"{failure.cmd[0]} failed")
