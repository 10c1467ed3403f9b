"""Plain frozen data that every other part shares. Nothing here imports NumPy or pytest."""
