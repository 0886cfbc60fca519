"""What the loader's tests share. Spawned workers import the transforms from here."""

import json
import os
import signal
from itertools import islice

import numpy as np

from hfbridge import Dataset


def numbers(count):
    return Dataset({"x": np.arange(count)})


def listed(batches):
    return [batch["x"].tolist() for batch in batches]


def flat(batches):
    return [value for batch in batches for value in batch]


def through_json(state):
    return json.loads(json.dumps(state))


def check_resumes_from_every_step(make, resume=None):
    """A fresh loader, given the state of any step, repeats the batches and states after it."""
    loader, batches, states = make(), [], []
    loader.set_epoch(1)
    states.append(through_json(loader.state_dict()))
    for batch in loader:
        batches.append(batch["x"].tolist())
        states.append(through_json(loader.state_dict()))
    between, following = through_json(loader.state_dict()), listed(islice(loader, 2))
    assert len(batches) > 1
    for step, state in enumerate(states):
        resumed = (resume or make)()
        resumed.load_state_dict(state)
        assert resumed.state_dict() == state
        rest = [(batch["x"].tolist(), resumed.state_dict()) for batch in resumed]
        assert rest == list(zip(batches[step:], states[step + 1 :], strict=True)), step
        assert resumed.state_dict() == between
    resumed.load_state_dict(between)
    assert listed(islice(resumed, 2)) == following


def jitter(batch, rng):
    return {"x": batch["x"] + rng.random(len(batch["x"]))}


def noisy(batch, rng):
    return batch | {"noise": batch["x"].new_tensor(rng.integers(1 << 30, size=3))}


class Refusal(Exception):
    """It cannot be rebuilt from its message, which is all that torch sends back from a worker."""

    def __init__(self, value, reason):
        super().__init__(f"{value} is {reason}")
        self.value = value


def refuse_seven(batch):
    if 7 in batch["x"]:
        raise Refusal(7, "unlucky")
    return batch


def killed_at_seven(batch):
    if 7 in batch["x"]:
        os.kill(os.getpid(), signal.SIGKILL)
    return batch


def exit_at_seven(batch):
    if 7 in batch["x"]:
        os._exit(3)
    return batch
