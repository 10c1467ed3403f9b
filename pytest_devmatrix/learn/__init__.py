"""``devmatrix learn``: finding the few rules that cover the failures of some runs."""
