"""Error bounds, and the comparison of results against them."""
