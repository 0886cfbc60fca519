"""The operations for `with_audio_transforms`."""

from .media.audio.log_mel import LogMel
from .media.audio.operations import Mono, Pad, RandomCrop, Resample

__all__ = ["LogMel", "Mono", "Pad", "RandomCrop", "Resample"]
