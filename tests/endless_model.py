"""A slow model that writes three words and then goes on thinking until it is stopped."""

import time

from captioning import ModelInfo


class EndlessModel:
    info = ModelInfo("endless", pictures=1, fingerprint="1", is_slow=True)

    def run(self, queries):
        (query,) = queries
        query.progress.words = ("A", "long", "story")
        while True:
            query.progress.stop_if_asked()
            time.sleep(0.05)
