"""The built-in suite: the ordinary ``case`` tests that ``devmatrix conformance`` runs."""
