"""Eyes that see what a test tells them to, so that all around the pretrained models can be tested at once."""

import numpy as np

from captioning.core.eyes import Detection
from captioning.judges.picture.evidence import calibration

LEFT, RIGHT = (0.0, 0.2, 0.3, 0.8), (0.7, 0.2, 1.0, 0.8)
SURE, NOT_AT_ALL = 1.0, -9.0
COUNTS = ("One", "Two", "Three", "Four", "Five", "Six")


class MadeUpEyes:
    """`scenes` gives, by a picture's file name, each noun's colour and boxes."""

    def __init__(self, scenes):
        self.scenes = scenes
        self.looked_at = []
        self.fails_at = None

    def load(self):
        pass

    def detect(self, picture, nouns):
        if picture.name == self.fails_at:
            raise KeyboardInterrupt
        self.looked_at.append(picture.name)
        things = self.scenes[picture.name]
        nothing = Detection((0.4, 0.4, 0.6, 0.6), NOT_AT_ALL)
        return [[*(Detection(box, SURE) for box in things.get(noun, [""])[1:]), nothing] for noun in nouns]

    def answer(self, picture, questions):
        things = self.scenes[picture.name]

        def true_answer(text):
            asked = next((noun for noun in things if noun in text), None)
            if text.startswith("What color"):
                return things[asked][0].title()
            if text.startswith("How many"):
                return COUNTS[len(things[asked]) - 2]
            names = [name for noun, (color, *_) in things.items() for name in (noun, f"{color} {noun}")]
            return "Yes" if text.rstrip("?").split(" ", 3)[-1] in names else "No"

        return [[7.0 * (answer == true_answer(each.text)) for answer in each.answers] for each in questions]

    def likeness(self, picture, sentences):
        return [0.1] * len(sentences)

    def noun_vectors(self, nouns):
        return np.zeros((len(nouns), len(calibration().usual_answer.weights)))
