"""Conditions, rules and rule sets, with their text and SQL."""
