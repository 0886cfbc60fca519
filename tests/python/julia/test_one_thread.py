import concurrent
import gc
import threading

import datasets
from versions import needs_datasets_5

from hfbridge.julia import one_thread


class Callback:
    def __call__(self, row):
        return {"here": threading.current_thread() is threading.main_thread()}

    def __deepcopy__(self, memo):
        return self


def runs_here(callback):
    stream = datasets.Dataset.from_dict({"x": [1, 2]}).to_iterable_dataset().map(callback)
    return {row["here"] for row in datasets.interleave_datasets([stream, stream])}


@needs_datasets_5("reads no stream on threads")
def test_only_streams_with_a_julia_callback_lose_their_threads():
    one_thread.while_alive(ours := Callback())
    assert (runs_here(ours), runs_here(Callback())) == ({True}, {False})
    del ours
    gc.collect()
    assert datasets.iterable_dataset.concurrent is concurrent
