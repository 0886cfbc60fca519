"""What the tests of `mix` and of partitions share."""

import json
from itertools import islice

from corpus import flat, xs

from hfbridge import Loader

SIZES = {"web": 480, "code": 96, "books": 24}
FIRSTS = {"web": 0, "code": 1000, "books": 2000}
WEIGHTS = {"web": 0.6, "code": 0.3, "books": 0.1}


def steps_of(loaders, steps):
    """The global batches, as the ranks' batches end to end."""
    runs = [xs(islice(loader, steps)) for loader in loaders]
    return [flat(batches) for batches in zip(*runs, strict=True)]


def source_of(x):
    return list(FIRSTS)[x // 1000]


def saved(loaders):
    return json.loads(json.dumps([loader.state_dict() for loader in loaders]))


def ranks_of(stream, count, states=None, rows=24, **options):
    options = {"buffer_size": 40} | options
    loaders = [
        Loader(stream, rows // count, rank=r, world_size=count, **options) for r in range(count)
    ]
    for loader in loaders if states else ():
        loader.load_state_dict(states)
    return loaders
