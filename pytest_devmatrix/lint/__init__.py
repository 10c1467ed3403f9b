"""``devmatrix check`` and ``devmatrix explain``: they say what the rules do, and run no test."""
