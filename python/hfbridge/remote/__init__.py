"""Fetching files from the Hub and the web."""
