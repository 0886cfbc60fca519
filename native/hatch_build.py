"""Compiles the library into the wheel. CC, CFLAGS and LDFLAGS choose the compiler and libraries."""

import os
import shlex
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# Fused multiplications would round the resampling weights differently from Pillow.
FLAGS = "-std=gnu11 -O3 -fPIC -shared -fvisibility=hidden -ffp-contract=off -fno-strict-aliasing"
FLAGS += " -fno-trapping-math"  # or a loop that compares floats gets no vector code


class CompileHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._folder = tempfile.TemporaryDirectory()
        library = os.path.join(self._folder.name, "libhfbridge.so")
        compiler, cflags, ldflags = (
            shlex.split(os.environ.get(name, default))
            for name, default in {"CC": "cc", "CFLAGS": "", "LDFLAGS": ""}.items()
        )
        sources = sorted(map(str, Path(self.root, "src").glob("*.c")))
        link = [*ldflags, "-ljpeg", "-ldeflate", "-lm", "-o", library]
        subprocess.run([*compiler, *FLAGS.split(), *cflags, *sources, *link], check=True)
        # It uses nothing of Python's, so one wheel serves every version.
        platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data.update(pure_python=False, tag=f"py3-none-{platform}")
        build_data["force_include"][library] = "hfbridge_native/libhfbridge.so"
