"""Decoding images exactly as `datasets` does, transforming them, and keeping the decoded ones."""
