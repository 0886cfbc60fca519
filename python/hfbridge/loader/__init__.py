"""Batches in an order that a seed fixes. `schedule` serves the loaders of both languages."""
