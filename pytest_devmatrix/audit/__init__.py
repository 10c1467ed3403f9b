"""Running what the rules skip, excuse or loosen, to find the rules that are no longer true."""
