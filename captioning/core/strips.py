"""Converts and turns a huge picture strip by strip, so that it never stands in memory twice."""

import tempfile
from collections.abc import Callable

from PIL import Image

STRIP = 256  # rows of the upright picture
_FROM_COLUMNS = (
    Image.Transpose.TRANSPOSE,
    Image.Transpose.TRANSVERSE,
    Image.Transpose.ROTATE_90,
    Image.Transpose.ROTATE_270,
)
_FROM_THE_FAR_END = (
    Image.Transpose.FLIP_TOP_BOTTOM,
    Image.Transpose.ROTATE_180,
    Image.Transpose.TRANSVERSE,
    Image.Transpose.ROTATE_90,
)


def upright_in_strips(
    image: Image.Image, to_rgb: Callable[[Image.Image], Image.Image], turn: Image.Transpose | None
) -> Image.Image:
    """Closes `image`. The strips wait in a file while its pixels are freed."""
    width, height = image.size
    if turn in _FROM_COLUMNS:
        size = (height, width)
        boxes = [(left, 0, min(left + STRIP, width), height) for left in range(0, width, STRIP)]
    else:
        size = (width, height)
        boxes = [(0, top, width, min(top + STRIP, height)) for top in range(0, height, STRIP)]

    with tempfile.TemporaryFile() as waiting:
        for box in reversed(boxes) if turn in _FROM_THE_FAR_END else boxes:
            strip = to_rgb(image.crop(box))
            waiting.write((strip if turn is None else strip.transpose(turn)).tobytes())
        image.close()
        waiting.seek(0)
        return _read(waiting.read, size)


def _read(read: Callable[[int], bytes], size: tuple[int, int]) -> Image.Image:
    width, height = size
    picture = Image.new("RGB", size)
    for top in range(0, height, STRIP):
        rows = min(STRIP, height - top)
        picture.paste(Image.frombytes("RGB", (width, rows), read(3 * width * rows)), (0, top))
    return picture
