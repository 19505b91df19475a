"""The grid of cells on which every map is drawn."""

GRID = 14
CELLS = GRID * GRID

Box = tuple[float, float, float, float]  # left, top, right, bottom, as shares of the picture's width and height
