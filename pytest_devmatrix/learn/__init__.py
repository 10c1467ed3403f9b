"""From failures to the few rules that cover them."""
