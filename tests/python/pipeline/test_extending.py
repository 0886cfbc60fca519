"""A new operation or codec needs only what docs/architecture.md says."""

from dataclasses import dataclass

import media
import numpy as np
import pytest
from PIL import ImageOps

from hfbridge import Dataset, Loader
from hfbridge import vision as v
from hfbridge.media.codec import Codec, Decoded
from hfbridge.media.column import MediaColumn, MediaReader
from hfbridge.media.files import Files
from hfbridge.media.images.operations.base import Operation
from hfbridge.media.images.program import Instruction
from hfbridge.steps import Spec


@dataclass
class Framing(Instruction, number=999):
    width: int

    def on_pixels(self, image):
        return ImageOps.expand(image, self.width, "white")


@dataclass(frozen=True)
class Frame(Operation):
    width: int

    def add_to(self, program, random):
        program.sizes = program.sizes + 2 * self.width
        program.add(Framing, self.width)


def test_the_kernels_leave_an_unknown_instruction_to_pillow(kernels):
    image = media.pixels(5, 6, 3)
    ds = Dataset(media.files([media.encode(image)] * 2))
    (batch,) = Loader(ds.with_image_transforms("x", [v.RandomHorizontalFlip(1), Frame(2)]), 2)
    expected = np.pad(image[:, ::-1], ((2, 2), (2, 2), (0, 0)), constant_values=255)
    np.testing.assert_array_equal(batch["x"], [expected] * 2)


def test_a_mask_is_not_left_behind_by_an_instruction_that_cannot_move_it():
    hf = media.files([media.encode(media.pixels(5, 6))])
    ds = Dataset(hf).add_column("mask", np.zeros((1, 5, 6), "uint8"))
    with pytest.raises(NotImplementedError, match="a mask cannot follow Framing"):
        ds.with_image_transforms("x", [Frame(2)], masks=["mask"])[0]


@dataclass(frozen=True)
class Words(Codec):
    noun = "text"

    def decode(self, data):
        DECODED.append(data)
        return Decoded(np.array(data.split(), "float64"), tag=len(data))


DECODED = []


def test_the_store_keeps_the_arrays_of_any_codec():
    source = Dataset(media.files([b"1 2.5", b"-3"]))._view().source
    cells = source.table.column("x")
    files = Files(cells.chunks, cells.type)
    column = MediaColumn(files, Words(), source.collections["x"], source.warner("x"))
    for _ in range(2):
        assert [a.tolist() for a in MediaReader(column).take(np.array([1, 0]))] == [[-3], [1, 2.5]]
    assert [cell.tag for cell in column.decoded(np.arange(2))] == [5, 2]
    assert DECODED == [b"-3", b"1 2.5"]


STEPS = {
    "decoded": lambda ds: ds.with_images("x", mode="RGB", size=(4, 7)),
    "grey": lambda ds: ds.with_images("x", mode="L", short_side=3),
    "resized": lambda ds: ds.with_images("x", size=(4, 8)).with_image_transforms(
        "x", [v.Resize(2)]
    ),
    "floats": lambda ds: ds.with_image_transforms("x", [v.CenterCrop(3), v.Normalize([0] * 3, 1)]),
    "matrix": lambda ds: ds.with_matrix("x", ["a", "b"]),
    "padded": lambda ds: ds.with_padding({"ids": 0}),
}


@pytest.mark.parametrize("name", STEPS)
def test_a_step_declares_nothing_that_its_cells_contradict(name):
    ds = Dataset(media.files([media.encode(media.pixels(5, 6, 3))]))
    ds = ds.add_column("a", [1]).add_column("b", [0.5]).add_column("ids", [[1, 2]])
    ds = STEPS[name](ds.remove_columns("x") if name == "matrix" else ds)
    (entry,), spec = ds._options.pipeline.entries, Spec()
    spec = Spec((2,), np.dtype("int64")) if name == "padded" else spec
    for step in entry.steps:
        spec = step.result(spec)
    cell = ds[0][entry.name]
    assert spec.dtype == cell.dtype
    assert all(n in (None, found) for n, found in zip(spec.shape, cell.shape, strict=True))
