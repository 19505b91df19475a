"""The control for putting grey in a picture's place: a thing's name should lose much, and "of" next to nothing.

python -m scripts.check_prior RUN [RUN ...]
"""

from pathlib import Path

import numpy as np
import typer

from captioning import open_run
from captioning.core.english.phrases import thing_positions
from captioning.core.tokens import bare
from captioning.runs import intervals

OPENING_WORDS = 20  # after these, the caption itself tells much of what the picture shows


def main(runs: list[Path]) -> None:
    print("The share of a word's probability that is left without the picture, in per cent.")
    for path in runs:
        words = open_run(path).words().dropna(subset="prior")
        for model, own in words.groupby("model", sort=False):
            captions = own.groupby("case", sort=False)
            is_thing = np.concatenate(
                [np.isin(each.position, thing_positions(list(each.word))) for _, each in captions]
            )
            cases = np.array(captions.ngroup(), np.int64)
            kinds = {
                "a thing's name": is_thing,
                f"a thing's name in the first {OPENING_WORDS} words": is_thing
                & (own.position.to_numpy() < OPENING_WORDS),
                "“of”": own.word.map(bare).to_numpy() == "of",
            }
            for name, chosen in kinds.items():
                print(f"{path.name}, {model}, {name}: {intervals.mean(100 * own.habit[chosen], cases[chosen])}")


if __name__ == "__main__":
    typer.run(main)
