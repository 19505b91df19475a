"""Frozen networks that turn a picture into a grid of features, and the caches of those features."""


# Both papers describe a picture on this grid, and our architectures are built on it.

GRID = 14
CELLS = GRID * GRID
