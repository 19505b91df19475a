"""Does a word's map lie on the outline of the thing that it names?"""

from collections.abc import Iterator, Mapping, Sequence

from captioning.core.english.phrases import parse
from captioning.core.grid import Array, Grid
from captioning.data.outlines import Outline, covered_shares
from captioning.judges.photos.chair import object_mentions

_ON_THE_THING = 0.25  # of a cell
PROTOCOL = (
    "A noun is judged if the photo has outlines of its class: at its last word, and against all of those outlines. "
    "A peak is on them if they cover a quarter of the highest cell"
)


def outlined_names(
    words: Sequence[str], outlines: Mapping[str, Sequence[Outline]], grid: Grid
) -> Iterator[tuple[int, Array]]:
    """For each name whose class is outlined: its position, and the share of each cell that the class covers."""
    for mention in object_mentions(parse(words), None):
        if of_its_class := [outline for name in mention.classes for outline in outlines.get(name, ())]:
            yield mention.positions[-1], covered_shares(of_its_class, grid)


def peaks_on(cells: Array, covered: Array) -> bool:
    is_flat = cells.max() == cells.min()
    return not is_flat and bool(covered.flat[cells.argmax()] >= _ON_THE_THING)
