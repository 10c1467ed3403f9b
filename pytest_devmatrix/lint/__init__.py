"""``devmatrix check`` and ``devmatrix explain``: what the rules do, told without running a test."""
