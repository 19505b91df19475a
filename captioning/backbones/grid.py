"""The grid on which our backbones describe a picture. Both papers use it, and our architectures are built on it."""

GRID = 14
CELLS = GRID * GRID
