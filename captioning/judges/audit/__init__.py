"""Measures the judge itself, on true captions reworded and on true captions made false."""
