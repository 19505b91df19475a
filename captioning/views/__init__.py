"""Matplotlib figures and the static report, drawn from records."""
