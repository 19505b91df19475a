"""Each training pair's alignment, kept on disk: making it takes longer than a step of training does."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from captioning.core.pictures import Picture
from captioning.core.storage import cache_folder, replacing
from captioning.models.backbones import CELLS
from captioning.models.mvam.alignment import CLUES, PLACES, aligned

FORMAT = 1  # raise it when `aligned` changes
_SHAPE = (2, CELLS, PLACES + CLUES)
_STORED_AS = np.dtype("<f2")


def cached_alignment(paths: Sequence[Path], keys: Sequence[str]) -> NDArray[np.float16]:
    """`keys` are the pictures' checksums. A pair and its reverse share one file."""
    first, second = keys
    if second < first:
        return cached_alignment(paths[::-1], keys[::-1])[::-1]
    file = cache_folder() / f"alignments-v{FORMAT}" / first[:2] / f"{first[:32]}-{second[:32]}"
    stored = np.fromfile(file, _STORED_AS) if file.is_file() else np.empty(0, _STORED_AS)
    if stored.size == np.prod(_SHAPE) and stored.any():  # a power cut can leave it short, or all zeros
        return stored.reshape(_SHAPE)
    rows = aligned(*map(Picture.of, paths)).astype(_STORED_AS)
    with replacing(file, durable=False) as scratch:
        scratch.write_bytes(rows.tobytes())
    return rows
