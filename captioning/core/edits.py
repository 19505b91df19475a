"""A caller's what-ifs: checked on their way into a query, and put into words for its explanation."""

from collections.abc import Iterable, Mapping
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from captioning.core.errors import InputError
from captioning.core.grid import Array
from captioning.core.images import PictureSource
from captioning.core.limits import MAX_BEAM, MAX_CAPTION_CHARACTERS, MAX_CAPTION_WORDS
from captioning.core.pictures import Picture
from captioning.core.protocol import Perturbation, Query
from captioning.core.tokens import tokenize

MAP_REPLACED = "The changed map was replaced."
MAP_EMPTIED = "The changed map was emptied."


def checked_query(
    pictures: Iterable[PictureSource | Picture],
    *,
    beam: int | None = None,
    caption: str | None = None,
    prefix: str | None = None,
    changed: ArrayLike | None = None,
    perturb: Perturbation | None = None,
    concepts: Mapping[str, float] | None = None,
    hidden: ArrayLike | None = None,
    map: str = "",
) -> Query:
    if caption is not None and prefix is not None:
        raise InputError("Give a whole caption or a prefix, not both.")
    words = _forced_words(caption or "")
    if caption is not None and not words:
        raise InputError("The caption has no words.")
    hidden_cells = None if hidden is None else _shares(hidden, "hidden") > 0.5
    return Query(
        tuple(Picture.of(picture) for picture in pictures),
        beam=0 if beam is None else checked_beam(beam),
        caption=words,
        prefix=_forced_words(prefix or ""),
        changed=None if changed is None else _shares(changed, "changed"),
        perturb=perturb,
        concepts=_concept_values(concepts or {}),
        hidden=hidden_cells,
        map=map,
        typed=caption or prefix or "",
    )


def checked_beam(beam: int) -> int:
    if not isinstance(beam, int | np.integer) or not 1 <= beam <= MAX_BEAM:
        raise InputError(f"beam is a whole number from 1 to {MAX_BEAM}, not {beam!r}.")
    return int(beam)


def edits_in(query: Query) -> tuple[str, ...]:
    """A sentence for each thing that the query forces, paints, hides or perturbs."""
    edits = []
    if query.changed is not None:
        edits.append(MAP_REPLACED if query.changed.any() else MAP_EMPTIED)
    if noise := query.perturb:
        edits.append(f"Noise was added to the map (γ {noise.gamma:g}, c {noise.c:g}, seed {noise.seed}).")
    if query.hidden is not None and query.hidden.any():
        edits.append(f"{query.hidden.sum()} of {query.hidden.size} cells were hidden.")
    for name, value in query.concepts.items():
        edits.append(f"The concept “{name}” was set to {value:g}.")
    if query.caption:
        edits.append("The whole caption was forced.")
    if query.prefix:
        edits.append(f"The start “{' '.join(query.prefix)}” was forced.")
    return tuple(edits)


def _forced_words(text: str) -> tuple[str, ...]:
    if len(text) > MAX_CAPTION_CHARACTERS or len(words := tokenize(text)) > MAX_CAPTION_WORDS:
        raise InputError(f"A caption may have {MAX_CAPTION_WORDS} words and {MAX_CAPTION_CHARACTERS} characters.")
    return tuple(words)


def _shares(values: ArrayLike, name: str) -> Array:
    """A copy of the caller's map. Only the model can tell whether its shape is right."""
    try:
        array = np.array(values, np.float32)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be an array of numbers, shaped like the model's map.") from None
    if not ((array >= 0) & (array <= 1)).all():
        raise InputError(f"{name} must hold values from 0 to 1.")
    return array


def _concept_values(concepts: Mapping[str, float]) -> dict[str, float]:
    values: dict[str, float] = {}
    for name, value in concepts.items():
        word = str(name).strip().lower()
        if not isinstance(value, Real) or not 0 <= float(value) <= 1:
            raise InputError(f"The concept {word[:40]!r} needs a value from 0 to 1, not {value!r}.")
        values[word] = float(value)
    return values
