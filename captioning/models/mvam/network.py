"""What every M-VAM architecture has: its config, the way from maps to words, and two rules of decoding."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import torch
from pydantic import ConfigDict, with_config
from torch import Tensor, nn

from captioning.core.checkpoints import Amount, Count, Share, Whole
from captioning.core.decoding import Rules, State, Step
from captioning.core.devices import to_device_of
from captioning.core.explanation import BackOff, Explanation
from captioning.core.tokens import ARTICLES, END, START, Vocabulary, tokenize
from captioning.models.backbones import GRID
from captioning.models.mvam import paper


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class MvamConfig:
    """Checkpoints store these fields, and `--set change.NAME` sets them. A default never changes."""

    architecture: str = "mvam-scenes"  # a key of ARCHITECTURES in model.py
    # The next three describe the architecture. Only "mvam-ablation" is built from them, but they must be
    # true of every other too: *How it works* tells its departures from them.
    similarity: Literal["cosine", "dot"] = "cosine"
    viewpoint_prior: bool = True  # without it a moved thing matches itself, and an added one its twin
    pooling: Literal["weighted", "mean", "sorting", "relations", "things", "edits"] = "weighted"
    refinement: Whole = 0  # channels of the layers that correct the map from each cell's neighbours; 0 has none
    width: Count = 128  # of the learned features that cosine matching compares
    # A trained ResNet describes a spot below and right of each cell. Matches are moved back by this share of a cell.
    drift_down: Amount = 0.35
    drift_right: Amount = 0.2
    hidden: Count = 192  # the size of the decoder's states
    dropout: Share = 0.1
    feature_dropout: Share = 0.0  # on the backbone's channels, against learning the training things by heart
    max_words: Count = 24
    hedge: Amount = 0.0  # back-off: a name less probable than this gives way to "person" or "something"
    caution: Amount = 0.0  # in a finished model with a corrected map, added to U's logit against false alarms
    names: bool = False  # with things pooling: SigLIP names each thing, where otherwise the decoder learns the nouns
    no_change: str = "there is no change"  # with relations or things pooling: what is said of a faint map

    @property
    def tells_things(self) -> bool:
        """Whether it parts its map into changes, and tells each in turn."""
        return self.pooling in ("things", "edits")

    @property
    def has_names(self) -> bool:
        return self.names and self.tells_things


AS_PRINTED = MvamConfig(
    "mvam-paper",
    similarity="dot",
    viewpoint_prior=False,
    pooling="mean",
    drift_down=0,
    drift_right=0,
    hidden=512,
    dropout=0.5,
    max_words=20,
)


# ── The network ───────────────────────────────────────────────────────────────────────────────────────────────────────

# (the word before each step [pairs, captions, steps], state) → what is read at each step, and the new state
Decode = Callable[[Tensor, State], tuple[paper.Readout, State]]


class ChangeNetwork(nn.Module):
    """Match, pool, decode. The maps pass between the parts, where they can be replaced."""

    def __init__(self, config: MvamConfig, vocabulary: Vocabulary, match: paper.Matcher, pool: nn.Module) -> None:
        super().__init__()
        self.config = config
        self.vocabulary = vocabulary
        self.rules = Rules(config.max_words)
        self.match = match
        self.pool = pool
        self.decoder = paper.Decoder(len(vocabulary), config.hidden, config.dropout)

    def write(self, memory: Tensor, previous: Tensor, state: State = ()) -> tuple[paper.Readout, State]:
        """What the decoder makes of the pooled vectors. Cross-entropy trains this."""
        written: tuple[paper.Readout, State] = self.decoder(memory, previous, state)
        return written

    def decoding(self, memory: Tensor, unchanged: Tensor) -> Decode:
        """`unchanged` holds the maps that `memory` was pooled through."""
        return partial(self.write, memory)


def stepper(decode: Decode) -> Step:
    def step(words: Tensor, state: State) -> tuple[Tensor, State]:
        readout, state = decode(words[..., None], state)
        return readout.log_probabilities[:, :, 0], state

    return step


def build_paper(config: MvamConfig, channels: int, vocabulary: Vocabulary) -> ChangeNetwork:
    """The architecture "mvam-paper". The paper gives no first a and b; a dot product grows with the channels."""
    match = paper.Matcher(channels, first_a=1 / channels, first_b=0.0)
    return ChangeNetwork(config, vocabulary, match, paper.Pooling(channels, config.hidden))


# ── Pooling through the changed map ───────────────────────────────────────────────────────────────────────────────────

HALF_PRESENT = 0.5  # the sum of C at which a change counts as half there
HALF_A_PICTURE = GRID / 2  # cells; places run from −1 to 1
PLACE_GAIN = 3  # brings a place to about the size of a feature


def softened(mass: Tensor) -> Tensor:
    """The divisor of a mean under a map. It is more than the map's sum, so that a faint map stays faint."""
    return mass + HALF_PRESENT


def presence_of(mass: Tensor) -> Tensor:
    """0 for an empty map, and near 1 for a few full cells."""
    return mass / softened(mass)


def two_layers(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Linear(inputs, 2 * outputs), nn.GELU(), nn.Linear(2 * outputs, outputs), nn.LayerNorm(outputs)
    )


# ── A faint map says that nothing changed ─────────────────────────────────────────────────────────────────────────────
# The map's peak is the chance of a change. Under one half, a fixed sentence takes the rest of that chance at each of
# its words. So an empty map gives that sentence with certainty, whatever the decoder has learned.

FAINT_PEAK = 0.5
_LEFT = -1  # stands for the position of a caption that has left the sentence


def with_no_change(
    log_probabilities: Tensor, unchanged: Tensor, previous: Tensor, position: Tensor | None, words: list[int]
) -> tuple[Tensor, Tensor]:
    """Mixes the sentence of `words` into the decoder's words [pairs, captions, steps, words].

    `position` [pairs, captions] is how far each caption has followed it, or None at first. The new one is returned.
    """
    sentence = to_device_of(previous, [START, *words, END])
    peak = paper.changed_map(unchanged).amax((1, 2))
    no_change = torch.where(peak < FAINT_PEAK, 1 - peak, 0)

    position = torch.zeros_like(previous[..., 0]) if position is None else position
    positions = []
    for word in previous.unbind(-1):
        follows = (position != _LEFT) & (word == sentence[position]) & (word != END)
        position = torch.where(follows, position + 1, _LEFT)
        positions.append(position)
    due = torch.stack(positions, -1)[..., None]  # [pairs, captions, steps, 1]

    share = no_change.view(-1, 1, 1, 1) * (due != _LEFT)
    is_due = sentence[due] == torch.arange(log_probabilities.shape[-1], device=due.device)
    return torch.logaddexp((1 - share).log() + log_probabilities, (share * is_due).log()), position


class GatedNetwork(ChangeNetwork):
    """Says that nothing changed whenever its map is faint. It has the words for that even if its data has not."""

    def __init__(self, config: MvamConfig, vocabulary: Vocabulary, match: paper.Matcher, pool: nn.Module) -> None:
        sentence = tokenize(config.no_change)
        super().__init__(config, vocabulary.extended([sentence], min_count=1), match, pool)
        self.no_change_words = self.vocabulary.encode(self.vocabulary.joined(sentence))

    def decoding(self, memory: Tensor, unchanged: Tensor) -> Decode:
        if not (paper.changed_map(unchanged).amax((1, 2)) < FAINT_PEAK).any():  # the sentence would get no share
            return super().decoding(memory, unchanged)

        def decode(previous: Tensor, state: State) -> tuple[paper.Readout, State]:
            position = state[-1] if state else None
            readout, state = self.write(memory, previous, state[:-1])
            mixed, position = with_no_change(
                readout.log_probabilities, unchanged, previous, position, self.no_change_words
            )
            return paper.Readout(mixed, readout.attention), (*state, position)

        return decode


# ── Back-off: a vague word beats a guess ──────────────────────────────────────────────────────────────────────────────
# The decoder commits to "a" or "the" before it meets the choice of a name, so it cannot back off by itself.

UNNAMED = "something"
PERSON = "person"
PEOPLE = ("man", "woman", "child")
_NOT_NAMES = ("scene", "two")  # as in "the scene remains the same"


def first_back_off(
    explanation: Explanation, forced: int, least: float, vocabulary: Vocabulary
) -> tuple[tuple[str, ...], BackOff] | None:
    """The caption up to its first name that is less probable than `least`, ending in a vaguer word for that name.

    The first `forced` words are the caller's, and stay.
    """
    words = explanation.words
    assert explanation.probabilities is not None
    for position in range(forced + 1, len(words)):
        name = vocabulary.joined(words[position:])[0]  # all of "teddy bear"
        probability = float(explanation.probabilities[position])
        if not _is_a_subject(words, position) or probability >= least:
            continue
        chances = {name: probability, **dict(explanation.rivals[position])}
        of_any_person = sum(chances.get(word, 0) for word in (*PEOPLE, PERSON))
        if PERSON in chances and of_any_person >= least:
            start = (*words[:position], PERSON)
        else:
            start = (*words[: position - 1], UNNAMED)  # which takes no article
        return start, BackOff(len(start) - 1, name, probability)
    return None


def _is_a_subject(words: tuple[str, ...], position: int) -> bool:
    follows_an_article = words[position - 1] in ARTICLES
    opens_a_clause = position == 1 or words[position - 2] in ("and", "by")  # "was replaced by a hat"
    return follows_an_article and opens_a_clause and words[position] not in _NOT_NAMES
