"""Decoding images exactly as `datasets` does, and keeping the result."""
