"""Verdicts on a photo's caption."""
