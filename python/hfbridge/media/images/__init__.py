"""Decoding images exactly as `datasets` does, and transforming them."""
