import corpus
import pytest
from mixtures import FIRSTS, SIZES

from hfbridge import Dataset


@pytest.fixture(scope="module")
def kinds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpora")

    def files(name, kind):
        sizes = [SIZES[name] // 4] * 4
        return corpus.stream(folder / name / kind, kind, sizes=sizes, first=FIRSTS[name], group=30)

    loaded = {name: Dataset(corpus.table_of(FIRSTS[name], SIZES[name])) for name in SIZES}
    loaded["code"] = loaded["code"].shuffle(seed=0)
    streams = {name: files(name, "parquet") for name in SIZES}
    both = {"web": files("web", "jsonl"), "code": streams["code"], "books": loaded["books"]}
    return {"datasets": loaded, "streams": streams, "both": both}
