"""A model without a map, like BLIP. It sees a tomato if there is any red."""

import numpy as np

from captioning import Explanation, ModelInfo


class Mapless:
    info = ModelInfo("mapless", pictures=1, also_pairs=True, fingerprint="1", accepts={"caption"})
    asked = 0

    def run(self, queries):
        for query in queries:
            self.asked += 1
            pixels = np.asarray(query.pictures[-1].load(), int)
            is_red = (pixels[..., 0] - pixels[..., 1] > 100).any()
            words = query.caption or ("a", "tomato" if is_red else "void")
            yield Explanation("mapless", words, [0.1 if word == "tomato" and not is_red else 0.9 for word in words])
