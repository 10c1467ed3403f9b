"""Writing rules as YAML, and changing them in the text of a file."""
