"""A slow model that writes three words and then goes on thinking until it is stopped."""

import time

from captioning import ModelInfo
from captioning.core.watching import show_words, stop_if_asked


class EndlessModel:
    info = ModelInfo("endless", pictures=1, fingerprint="1", is_slow=True)

    def run(self, queries):
        show_words(["A", "long", "story"])
        while True:
            stop_if_asked()
            time.sleep(0.05)
