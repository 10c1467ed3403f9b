"""Recurrent networks: the cells, the loop over time, and backpropagation through it."""
