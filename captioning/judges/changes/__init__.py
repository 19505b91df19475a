"""Verdicts on a change caption, clause by clause."""
