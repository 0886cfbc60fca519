"""WebDataset tars whose samples differ in their fields. `datasets` keeps only the first ones'."""

import itertools
from collections.abc import Iterator

import datasets

from ..arrow.widening import NULL, holds, wider
from ..pickling import Pickled
from ..upstream import internals
from .messages import MisfitError, Reporter, listed, show

FIRST_SAMPLES = 64
_AT_ONCE = Reporter(lambda message: show([message]))


class Tars(Pickled, internals.WebDataset, kind="tars"):
    """Fields come from the first samples, or with `thorough` from all."""

    NUM_EXAMPLES_FOR_FEATURES_INFERENCE = 1  # `datasets` refuses those that differ

    def __init__(self, streaming: bool, thorough: bool, **kwargs: object) -> None:
        self._streaming, self._thorough = streaming, thorough
        super().__init__(**kwargs)

    def _misfits(self, sample: dict[str, object]) -> set[str]:
        return {k for k, cell in sample.items() if not holds(self.info.features.get(k), cell)}

    def _split_generators(self, manager: datasets.DownloadManager) -> list[datasets.SplitGenerator]:
        splits, features, seen = super()._split_generators(manager), self.info.features, set()
        samples = (each for split in splits for each in internals.tar_samples(**split.gen_kwargs))
        for sample in itertools.islice(samples, None if self._thorough else FIRST_SAMPLES):
            where, key = str(sample["__url__"]), sample["__key__"]
            for name in sorted(self._misfits(sample)):
                if name not in features and (where, key) in seen:
                    text = f"{name!r} of sample {key!r} is apart from its other files"
                    _AT_ONCE.warn(where, f"{text}, and a row of its own; pack with --sort=name")
                own = internals.tar_feature(name, sample[name])
                features[name] = wider(features.get(name, NULL), own)
            seen.add((where, key))
        return splits

    def _generate_examples(self, **tars: object) -> Iterator[tuple[object, dict[str, object]]]:
        told = set[str]()
        for key, sample in super()._generate_examples(**tars):
            if late := self._misfits(sample) - told:
                where, names = str(sample["__url__"]), listed(sorted(late))
                text = f"{names} of sample {sample['__key__']!r} is unlike the samples before"
                if not self._streaming:
                    raise MisfitError(f"{where}: {text}; pass features=")
                _AT_ONCE.warn(where, f"{text}. A stream loses what is new, unless features= has it")
                told |= late
            yield key, sample
