"""Batches in an order that a seed fixes."""
