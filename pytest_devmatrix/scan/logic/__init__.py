"""Conditions as formulas, and the conditions of the rules that say the same."""
