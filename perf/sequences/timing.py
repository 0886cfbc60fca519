"""Contestants that are timed by the CPU time of all threads."""

from collections.abc import Callable, Iterable, Mapping
from time import process_time
from typing import Any

from harness import Pass, race

Open = Callable[[], Iterable[Any]]


class CpuPass(Pass):
    def seconds(self) -> float:
        items = self.open()
        began = process_time()
        for _ in items:
            pass
        return process_time() - began


def per_item(contestants: Mapping[str, Open], items: int, rounds: int) -> dict[str, float]:
    times = race({name: CpuPass(each) for name, each in contestants.items()}, rounds)
    return {name: seconds / items for name, seconds in times.items()}
