"""Decides, for "wwt-open", which nouns a photo's slots hold, and with what pull each concept starts. It is frozen.

The slots take the photo's subject, the nouns that a what-if switches, and those of a forced caption, in that order.
"""

import difflib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import NamedTuple

from torch import Tensor

from captioning.core.checkpoints import Noun
from captioning.core.english.lexicon import Tag, look_up
from captioning.core.errors import InputError
from captioning.core.explanation import BackOff
from captioning.core.tokens import SPECIAL, UNKNOWN, Vocabulary
from captioning.models.backbones import CELLS
from captioning.models.backbones.phrases import phrase_vector
from captioning.models.wwt.grounded import DOUBTFUL
from captioning.models.wwt.network import Memory, Slots
from captioning.models.wwt.nouns import NOT_LEARNED, VAGUE, forms_of, phrase_of, takes_an
from captioning.models.wwt.open import SLOTS, Detection, OpenNetwork

# Strangeness is 0 for a photo like the training photos, and reaches 1 this far beyond them in unfamiliarity.
WHOLLY_STRANGE = 0.17
IF_ITS_THINGS_ARE_KNOWN = 0.45  # the share of it that counts. A close-up of a cat is unusual, and yet well understood
LEAST_FIT = 0.65  # the T of some thing, in a strange photo without a subject

# The probability that a subject needs. In a familiar photo the learned concepts do well, and SigLIP must be sure.
LEAST_SUBJECT, LEAST_IF_IN_DOUBT = 0.25, 0.7
# The same, for a kind of something that the detector has found: a beagle, where it sees a dog.
LEAST_KIND, LEAST_KIND_IF_FAMILIAR = 0.75, 0.9
SURELY_DETECTED = 0.8
SUBJECT_POWER = 0.3  # its pull is its probability to this power: a fair chance among thousands is much
VAGUE_PULL = 0.7  # of "object", where nothing fits

NEWS = 0.2  # from which a subject is something that the detector missed
SAME_PLACE = 0.45  # the overlap of two maps, from which two things of one realm are taken to be one
MOST_COVERED = 0.98

_A_NOUN = re.compile(r"[^\W\d_]+([ '-][^\W\d_]+){0,2}")  # up to three words
_LONGEST_NOUN = 40  # characters


class Wishes(NamedTuple):
    """What one query brings."""

    switched: Mapping[str, float]
    forced: Sequence[str]
    unfamiliarity: float  # of its photo; see out_of_distribution.py


@dataclass
class Filled:
    """What one query's slots came to hold, and what must be said of that."""

    nouns: list[Noun] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    # Where the subject is a broader noun: itself, the likeliest noun that it takes in, and that one's probability.
    broader: tuple[Noun, str, float] | None = None

    def vocabulary(self, learned: Vocabulary) -> Vocabulary:
        forms = [form or SPECIAL[UNKNOWN] for noun in self.nouns for form in forms_of(noun)]
        return Vocabulary([*learned.words, *forms]) if forms else learned

    def back_offs(self, words: Sequence[str], forced: int) -> tuple[BackOff, ...]:
        """The first `forced` words are the caller's."""
        if not self.broader:
            return ()
        noun, narrower, probability = self.broader
        last_words = {form.split()[-1] for form in (noun.name, noun.plural)}
        said_at = [position for position in range(forced, len(words)) if words[position] in last_words]
        return tuple(BackOff(position, narrower, probability) for position in said_at[:1])


def fill_slots(
    network: OpenNetwork, features: Tensor, hidden_cells: Tensor, wishes: Sequence[Wishes]
) -> tuple[Memory, list[Filled]]:
    """`features` and `hidden_cells` have a row for each of `wishes`."""
    detection, slots = network.with_empty_slots(features)
    chances = network.nouns.chances(features[:, CELLS])
    filled = []
    for n, own in enumerate(wishes):
        rows = Detection(*(part[n] for part in detection)), Slots(*(part[n] for part in slots))
        filled.append(_Photo(network, features[n], chances[n], *rows).fill(own, hidden_cells[n]))
    return network.remember(features, detection, slots, hidden_cells), filled


class _Photo:
    """Writes into one query's rows of the detection and of the slots."""

    def __init__(
        self, network: OpenNetwork, features: Tensor, chances: Tensor, detection: Detection, slots: Slots
    ) -> None:
        self.network = network
        self.nouns = network.nouns
        self.features = features
        self.chances = chances
        self.probabilities = network.nouns.probabilities(chances)
        self.detected, self.cell_scores = detection
        self.slots = slots
        self.filled = Filled()
        self.concept_of = dict(network.concept_of)  # the slots' words join them

    def fill(self, wishes: Wishes, hidden_cells: Tensor) -> Filled:
        wariness, is_a_thing = self.network.config.wariness, self.network.is_a_thing
        beyond = (wishes.unfamiliarity - float(self.nouns.familiar)) / WHOLLY_STRANGE
        strangeness = min(max(beyond, 0), 1) if wariness else 0
        row = self._subject(is_familiar=not strangeness)
        if row is not None:
            self._concept_of_row(row)
        switched = {self._concept_of_word(word, value): value for word, value in wishes.switched.items()}
        self._hold_forced_nouns(wishes.forced)

        has_news = row is not None and self._news_of(row) > NEWS
        nothing_fits = bool(strangeness) and row is None and (self.detected * is_a_thing).max() < LEAST_FIT
        if not (has_news or nothing_fits):
            strangeness *= IF_ITS_THINGS_ARE_KNOWN
        self.slots.strangeness.fill_(strangeness)

        # Off its training photos the detector is too sure of itself, so only what it is very sure of keeps its pull.
        pull = self.detected ** (1 + wariness * strangeness * is_a_thing)
        maps = self.cell_scores.softmax(-1)
        if row is not None:
            self._give_pull_to_the_subject(row, pull, maps, switched)
        elif nothing_fits and not any(switched.values()):
            self._say_that_nothing_fits(pull)

        # A concept is detected only as far as its map can be seen.
        visible = 1 - (maps * hidden_cells).sum(-1).clamp(max=1)
        self.detected *= visible
        self.slots.first_pull.copy_(pull * visible)
        for concept, value in switched.items():
            self.detected[concept] = self.slots.first_pull[concept] = value
        return self.filled

    # ── The subject ───────────────────────────────────────────────────────────────────────────────────────────────────

    def _subject(self, *, is_familiar: bool) -> int | None:
        """Its row among the nouns. None where SigLIP is unsure, or has nothing to add to the detector."""
        nouns = self.nouns
        row = nouns.most_telling(self.probabilities)
        probability, realm = float(self.probabilities[row]), nouns.nouns[row].realm
        # SigLIP seldom errs about an animal. But a person must never be taken for one on a guess.
        people = nouns.concepts_in_the_realm_of(nouns.row_of["person"])
        must_be_sure = (self.detected[people] > SURELY_DETECTED).any() if realm == "animal" else is_familiar
        if realm == "person" or probability < (LEAST_IF_IN_DOUBT if must_be_sure else LEAST_SUBJECT):
            return None

        is_redundant = nouns.concepts[row] == NOT_LEARNED or nouns.information[row] < VAGUE
        if is_redundant and (self.detected[nouns.concepts_under(row)] > SURELY_DETECTED).any():
            return None  # no "vessel", where the detector has found a boat
        if probability < (LEAST_KIND_IF_FAMILIAR if is_familiar else LEAST_KIND):
            for broader in nouns.lineage(row)[1:]:
                concept = int(nouns.concepts[broader])
                if concept != NOT_LEARNED and nouns.information[broader] > VAGUE and self.detected[concept] > DOUBTFUL:
                    return None if self.detected[concept] > SURELY_DETECTED else broader
        return row

    def _news_of(self, row: int) -> float:
        """By how much the subject's pull passes what the detector gave it."""
        subject = self._concept_of_row(row)
        is_learned = subject < len(self.network.concepts)
        return float(self.probabilities[row] ** SUBJECT_POWER - self.detected[subject] * is_learned)

    def _give_pull_to_the_subject(self, row: int, pull: Tensor, maps: Tensor, switched: Mapping[int, float]) -> None:
        subject = self._concept_of_row(row)
        news = self._news_of(row)
        if switched.get(subject) != 0:  # or else what it covered comes back
            pull *= 1 - self._covered_by(row, maps, max(news, 0))
        pull[subject] = pull[subject].maximum(self.probabilities[row] ** SUBJECT_POWER)
        self.detected[subject] = self.detected[subject].maximum(self.probabilities[row])

        narrower = int((self.chances * self.nouns.is_under(row)).argmax())
        if narrower != row and news > NEWS:
            self.filled.broader = self.nouns.nouns[row], self.nouns.nouns[narrower].name, float(self.chances[narrower])

    def _covered_by(self, row: int, maps: Tensor, news: float) -> Tensor:
        """The share of each concept's pull that the subject takes: that of the "dog" which lies where the fox does."""
        nouns, subject = self.nouns, self._concept_of_row(row)
        overlap = (maps * maps[subject]).sqrt().sum(-1)  # the Bhattacharyya coefficient
        covered = news * overlap.square() * self.network.is_a_thing
        if news > NEWS:
            its_like = nouns.concepts_in_the_realm_of(row)
            # The detector takes any beast for one of its few, and may not even look at it.
            is_the_same = 1 if nouns.nouns[row].realm == "animal" else (overlap[its_like] / SAME_PLACE) ** 4
            covered[its_like] = covered[its_like].clamp(min=is_the_same)
        broader = nouns.concepts[nouns.lineage(row)[1:]]
        covered[broader[broader != NOT_LEARNED]] = 1
        for word in nouns.nouns[row].name.split():  # no "white white stork"
            covered[self.concept_of.get(word, subject)] = 1
        covered[subject] = 0
        return covered.clamp(max=MOST_COVERED)

    def _say_that_nothing_fits(self, pull: Tensor) -> None:
        nouns = self.nouns
        if len(self.filled.nouns) < SLOTS:
            pull[self._concept_of_row(nouns.row_of["object"])] = VAGUE_PULL
        guess = int(self.chances.argmax())
        self.filled.notices.append(
            f"None of the {len(nouns.nouns):,} things that the model knows fits this picture well. "
            f"Its best guess is “{nouns.nouns[guess].name}” ({self.chances[guess]:.0%})."
        )

    # ── Nouns that the query brings ───────────────────────────────────────────────────────────────────────────────────

    def _concept_of_word(self, word: str, value: float) -> int:
        if word in self.concept_of:
            return self.concept_of[word]
        row = self.nouns.row_of.get(word)
        # A word in no list is off already, so switching it off is a slip.
        if row is None and not (value and _may_be_a_noun(word)):
            nor = ", nor the name of a thing" if value else ""
            close = difflib.get_close_matches(word[:_LONGEST_NOUN], self.network.concepts)
            hint = f" Did you mean: {', '.join(close)}?" if close else ""
            raise InputError(f"{word[:_LONGEST_NOUN]!r} is not one of this model's concepts{nor}.{hint}")
        if len(self.filled.nouns) == SLOTS:
            raise InputError(
                f"There is no room for {word!r}. The model holds {SLOTS} nouns beside those that it learned from "
                f"photos, and these are now {', '.join(noun.name for noun in self.filled.nouns)}."
            )
        return self._hold_unlisted(word) if row is None else self._concept_of_row(row)

    def _hold_unlisted(self, word: str) -> int:
        vector = phrase_vector(phrase_of(word)).to(self.features.device)
        row = int((self.nouns.vectors @ vector).argmax())
        nearest = self.nouns.nouns[row]
        self.filled.notices.append(
            f"“{word}” is in none of the model's lists, so its backbone looked for the word as you wrote it. "
            f"The nearest noun that it knows is “{nearest.name}”."
        )
        return self._hold(Noun(word, word, nearest.realm, ""), vector, row)

    def _hold_forced_nouns(self, words: Sequence[str]) -> None:
        """Those that would otherwise be unknown words, as far as there is room."""
        for entry in [*map(" ".join, pairwise(words)), *words]:
            held = {word for noun in self.filled.nouns for form in forms_of(noun) for word in form.split()}
            is_known = all(word in self.network.vocabulary or word in held for word in entry.split())
            if entry in self.nouns.row_of and not is_known and len(self.filled.nouns) < SLOTS:
                self._concept_of_row(self.nouns.row_of[entry])

    # ── A slot ────────────────────────────────────────────────────────────────────────────────────────────────────────

    def _concept_of_row(self, row: int) -> int:
        """A noun that is neither learned nor held takes the next slot."""
        noun = self.nouns.nouns[row]
        if noun.name not in self.concept_of:
            self.detected[self._hold(noun, self.nouns.vectors[row], row)] = self.probabilities[row]
        return self.concept_of[noun.name]

    def _hold(self, noun: Noun, vector: Tensor, row: int) -> int:
        """Returns the slot's number among the concepts. `row` is that of the noun, or of the one most like it."""
        vocabulary, slots = self.network.vocabulary, self.slots
        slot = len(self.filled.nouns)
        concept = len(self.network.concepts) + slot
        self.filled.nouns.append(noun)
        self.cell_scores[concept] = self.nouns.cell_scores(self.features, vector)
        slots.concepts[slot], slots.words[2 * slot : 2 * slot + 2] = self.nouns.borrowed(vector, row)
        slots.articles[slot] = 1 if takes_an(noun.name) else -1
        for number, form in enumerate(forms_of(noun), len(vocabulary) + 2 * slot):
            if form:
                self.concept_of.setdefault(form, concept)
                slots.unsayable[number] = False
            if form in vocabulary:
                slots.unsayable[vocabulary.encode([form])[0]] = True
        return concept


def _may_be_a_noun(word: str) -> bool:
    """A word that no dictionary has may well be the name of something."""
    if len(word) > _LONGEST_NOUN or not _A_NOUN.fullmatch(word):
        return False
    entry = look_up(word.split()[-1])
    return bool(entry.noun) or entry.usual_tag is Tag.NOUN or not entry.is_english
