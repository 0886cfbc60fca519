"""Tests use no network, and leave nothing in the user's caches."""

import atexit
import os
import shutil
import tempfile

_home = tempfile.mkdtemp(prefix="hfbridge-tests-")
_owner = os.getpid()
atexit.register(lambda: os.getpid() == _owner and shutil.rmtree(_home, ignore_errors=True))
os.environ.update(HF_HOME=_home, HF_HUB_OFFLINE="1", HF_DATASETS_DISABLE_PROGRESS_BARS="1")
for name in ("HF_DATASETS_CACHE", "HF_HUB_CACHE", "HFBRIDGE_STORE_BYTES", "HFBRIDGE_SCRATCH_DIR"):
    os.environ.pop(name, None)
