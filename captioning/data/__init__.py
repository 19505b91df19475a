"""Data sets. layouts.py lists the readers, and selection.py picks the examples that a command works on."""
