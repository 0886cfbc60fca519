"""Help for the tests of local files: write one, load it, and keep what was said."""

import warnings

import hfbridge


class Files:
    def __init__(self, folder, log):
        self.folder, self._log = folder, log
        self.warnings, self.notes = [], []

    def write(self, content, name="data.csv"):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return str(path)

    def call(self, function, *args, **kwargs):
        self._log.clear()
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            result = function(*args, **kwargs)
        self.warnings = [str(each.message) for each in caught if each.category is UserWarning]
        self.notes = [each.getMessage() for each in self._log.records if each.name == "hfbridge"]
        return result

    def load(self, content, name="data.csv", **kwargs):
        kind, path = "json" if ".json" in name else "csv", self.write(content, name)
        return self.call(hfbridge.load_dataset, kind, data_files=path, split="train", **kwargs)

    def columns(self, content, name="data.csv", **kwargs):
        return self.load(content, name, **kwargs).hf.with_format(None)[:]

    def warned(self, *parts):
        return any(all(part in text for part in parts) for text in self.warnings)


def same(actual, expected):
    """Equal, and 1 is not 1.0."""
    assert repr(actual) == repr(expected), f"{actual!r:.500} is not {expected!r:.500}"
