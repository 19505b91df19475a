"""A user's model of pairs that accepts both a painted map and hidden cells, as none of ours does."""

import numpy as np

from captioning import Explanation, ModelInfo


class CountingModel:
    info = ModelInfo("counting", pictures=2, fingerprint="1", accepts={"changed", "hidden"})

    def run(self, queries):
        for query in queries:
            changed = np.zeros((2, 3, 4)) if query.changed is None else query.changed
            hidden = 0 if query.hidden is None else query.hidden.sum()
            yield Explanation("counting", f"{changed.sum():.0f} painted {hidden} hidden".split(), changed=changed)


model = CountingModel()
