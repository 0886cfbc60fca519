"""The compiled image kernels of hfbridge, which finds and loads them by itself."""

from pathlib import Path

LIBRARY = str(Path(__file__).with_name("libhfbridge.so"))
