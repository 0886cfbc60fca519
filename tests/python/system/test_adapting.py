import importlib
import inspect
import sys

from hfbridge.system.adapting import overload, when_imported

LIBRARY = """
def scale(value, factor=2, *, shift=0):
    return value * factor + shift

class Scaler:
    def scale(self, value):
        return value * 2
"""


def test_overloads_reach_every_caller_and_leave_other_calls_alone(tmp_path, monkeypatch):
    (tmp_path / "scaling.py").write_text(LIBRARY)
    monkeypatch.syspath_prepend(tmp_path)
    seen = []
    when_imported("scaling", seen.append)
    assert importlib.util.find_spec("scaling") and seen == []
    from scaling import Scaler, scale

    assert seen == [sys.modules.pop("scaling")]
    bound = Scaler().scale
    overload(seen[0], "scale", str, lambda theirs, value: theirs(len(value)))
    overload(Scaler, "scale", str, lambda theirs, self, value: theirs(self, len(value)))
    assert [scale(1), scale(1, 3, shift=1), scale("abc"), scale(value="a")] == [2, 4, 6, 2]
    assert [bound(1), bound("abc")] == [2, 6]
    assert str(inspect.signature(scale)) == "(value, factor=2, *, shift=0)"
