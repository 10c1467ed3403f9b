"""Writing rules: finding a condition for some cells, spelling it, and editing a file's text."""
