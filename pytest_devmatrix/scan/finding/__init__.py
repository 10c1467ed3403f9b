"""Finding the checks in bodies and decorators, and giving each its verdict."""
