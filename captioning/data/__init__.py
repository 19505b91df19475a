"""Data sets: one reader for each layout, and one record type."""
