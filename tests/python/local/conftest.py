import pytest
from local_files import Files


@pytest.fixture
def files(tmp_path, caplog):
    return Files(tmp_path, caplog)


@pytest.fixture
def small_blocks(monkeypatch):
    """Puts the ends of blocks inside small files."""
    for module in ("csv", "json"):
        monkeypatch.setattr(f"hfbridge.local.{module}.segments.SEGMENT_BYTES", 16)
    monkeypatch.setattr("hfbridge.local.text._BLOCK_BYTES", 61)
