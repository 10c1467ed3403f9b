"""Batched linear algebra: the last two axes hold a matrix, and the others broadcast."""
