"""Audio: decoding it without torch, and the operations on its samples."""
