"""Small general helpers, which know nothing of datasets."""
