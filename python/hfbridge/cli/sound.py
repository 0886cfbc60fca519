"""A clip as a tile of the contact sheet: its waveform over its spectrogram."""

import numpy as np
from PIL import Image, ImageOps

from ..media.audio.codec import AudioCodec
from ..media.audio.log_mel import LogMel
from ..support.arrays import Array

_HOPS = 16  # of the spectrogram for each pixel, at most


def sound_tile(data: bytes, side: int) -> tuple[Image.Image, str]:
    """The picture, and the clip's length in words. Its channels are mixed."""
    clip = AudioCodec(None, 1).decode(data)
    samples, rate, top = np.nan_to_num(clip.array, posinf=1, neginf=-1), clip.tag, side * 2 // 5
    tile = Image.new("RGB", (side, side), "white")
    if len(samples):
        tile.paste("#1f5fa8", (0, 0), _waveform(samples, side, top))
        hop = max(min(rate // 100, len(samples) // side), len(samples) // (side * _HOPS), 1)
        mel = LogMel(rate, max(rate // 30, 2), hop, side - top)
        levels = mel.apply(clip._replace(array=np.append(samples, np.float32(0))), 0).array[::-1]
        # The levels span 2, down from the loudest.
        grey = Image.fromarray(np.uint8(127 * (levels - max(levels.max(), 0) + 2).clip(0)))
        grey = grey.resize((side, side - top), Image.Resampling.BOX)
        tile.paste(ImageOps.colorize(grey, "#0b0420", "#fcf3a0", "#c23b6e"), (0, top))
    return tile, f"{len(samples) / rate:.3g} s"


def _waveform(samples: Array, width: int, height: int) -> Image.Image:
    """A mask from the least to the greatest sample under each pixel, where the height spans ±1."""
    starts = np.arange(width) * len(samples) // width
    low, high = (
        np.round((1 - each.reduceat(samples, starts).clip(-1, 1)) * (height - 1) / 2)
        for each in (np.maximum, np.minimum)
    )
    rows = np.arange(height)[:, None]
    return Image.fromarray((low <= rows) & (rows <= high))
