"""A whole model for Caption Lens: it names a photo's strongest colour, and its map shows where that colour is."""

from collections.abc import Iterator, Sequence

import numpy as np

from captioning import Explanation, ModelInfo, Query

ROWS, COLUMNS = 7, 9
COLOURS = ("red", "green", "blue")


class ColourModel:
    info = ModelInfo("toy", pictures=1, fingerprint="1", accepts={"caption", "hidden"})

    def run(self, queries: Sequence[Query]) -> Iterator[Explanation]:
        for query in queries:
            cells = np.asarray(query.pictures[0].load().resize((COLUMNS, ROWS)), np.float32)
            tint = (cells - cells.mean(-1, keepdims=True)).clip(min=0) + 0.01  # [rows, columns, colours]
            if query.hidden is not None:
                tint[query.hidden] = 0.01
            chances = tint.sum((0, 1)) / tint.sum()
            strongest = COLOURS[chances.argmax()]
            words = query.caption or ("a", strongest, "patch")
            # A colour word is about its own colour, and any other word about the caption's last one.
            subject = next((word for word in reversed(words) if word in COLOURS), strongest)
            about = [COLOURS.index(word if word in COLOURS else subject) for word in words]
            spatial = np.stack([tint[..., colour] for colour in about])
            yield Explanation("toy", words, probabilities=chances[about], spatial=spatial)


model = ColourModel()
