"""The open nouns of "wwt-open": thousands of things that it can name without a training photo of them. It is frozen.

SigLIP compares the photo with a phrase for each noun, which gives the photo's *subject*. A noun has no weights of its
own in the network. It borrows those of its *relatives*, the learned concepts that are most like it.
"""

import math
import re
from collections.abc import Mapping, Sequence
from functools import cached_property

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from captioning.core.checkpoints import Noun
from captioning.core.tokens import Vocabulary
from captioning.models.backbones import CELLS
from captioning.models.backbones.siglip import SIGLIP_CHANNELS

SHARPNESS = 100.0  # on the cosine of a photo and a phrase; a little under SigLIP's own, which is too sure of itself
NO_FIT = 0.115  # "none of these" competes with the nouns, as if its cosine were so far above their mean
LEARNED_LEAD = 1.0  # added to the logit of a noun that is a learned concept, since those are the commonest things
MAP_SHARPNESS = 60.0  # on the cosine of a cell and a phrase
VAGUE = 0.3  # a noun with less information, such as "animal", says hardly anything

# Relatives are weighted by the cosine of their phrases, with these added to it.
SAME_REALM = 0.25
TAKES_IT_IN = 0.2  # "bird", for a heron
RELATIVES_SHARPNESS = 10.0

NOT_LEARNED = -1
_NEVER = -1e4
_VOWEL_SOUND = re.compile("(?!eu|ewe|uk|uni|ur[aeio]|us[ae]|ut[ei]|one)[aeiou]|hour|heir")


def phrase_of(noun: str) -> str:
    return f"a photo of {'an' if noun[0] in 'aeiou' else 'a'} {noun}"


def forms_of(noun: Noun) -> tuple[str, str]:
    """Its singular and its plural. "Goggles" have no singular, and "deer" needs no second word: those are ""."""
    if noun.name != noun.plural:
        return noun.name, noun.plural
    return ("", noun.plural) if noun.name.endswith("s") else (noun.name, "")


def takes_an(noun: str) -> bool:
    return bool(_VOWEL_SOUND.match(noun))


class OpenNouns(nn.Module):
    """A row for each noun. Those that are learned concepts too have rows, or an open noun would take their photos."""

    vectors: Tensor  # SigLIP's, of each noun's phrase
    priors: Tensor  # added to each noun's logit
    familiar: Tensor  # the unfamiliarity up to which a photo is like the training photos
    lineages: Tensor  # [nouns, depth]: its own row, then those of ever broader nouns, then the number of rows
    information: Tensor  # how much a noun tells: 1 if it takes in no other, and near 0 for "object"
    realms: Tensor
    concepts: Tensor  # the learned concept that each noun is a word of
    learned: Tensor  # the rows that have one
    learned_words: Tensor  # [2, learned]: their singulars and plurals in the vocabulary

    def __init__(self, nouns: Sequence[Noun], vocabulary: Vocabulary, concept_of: Mapping[str, int]) -> None:
        super().__init__()
        self.nouns = tuple(nouns)
        self.row_of = {noun.plural: row for row, noun in enumerate(nouns)}
        self.row_of |= {noun.name: row for row, noun in enumerate(nouns)}
        self._concept_count = 1 + max(concept_of.values())
        self._word_count = len(vocabulary)
        self.register_buffer("vectors", torch.zeros(len(nouns), SIGLIP_CHANNELS))
        self.register_buffer("priors", torch.zeros(len(nouns)))
        self.register_buffer("familiar", torch.tensor(0.0))

        lineages = [torch.tensor(self.lineage(row)) for row in range(len(nouns))]
        padded = nn.utils.rnn.pad_sequence(lineages, batch_first=True, padding_value=len(nouns))
        taken_in = padded.flatten().bincount()[: len(nouns)]
        realms = sorted({noun.realm for noun in nouns})
        learned = [row for row, noun in enumerate(nouns) if noun.name in concept_of and noun.name in vocabulary]

        def word_of(form: str, row: int) -> int:
            is_known = form in vocabulary and concept_of.get(form) == concept_of[nouns[row].name]
            return vocabulary.encode([form])[0] if is_known else NOT_LEARNED

        tables = {
            "lineages": padded,
            "information": 1 - taken_in.log() / math.log(len(nouns)),
            "realms": torch.tensor([realms.index(noun.realm) for noun in nouns]),
            "concepts": torch.tensor([concept_of.get(noun.name, NOT_LEARNED) for noun in nouns]),
            "learned": torch.tensor(learned, dtype=torch.long),
            "learned_words": torch.tensor(
                [[word_of(forms_of(nouns[row])[form], row) for row in learned] for form in (0, 1)], dtype=torch.long
            ),
        }
        for name, table in tables.items():
            self.register_buffer(name, table, persistent=False)

    def lineage(self, row: int) -> list[int]:
        """The row, and then those of ever broader nouns."""
        broader = self.nouns[row].broader
        return [row, *self.lineage(self.row_of[broader])] if broader else [row]

    def is_under(self, row: int) -> Tensor:
        """For each noun, whether it is that of `row` or a kind of it."""
        return (self.lineages == row).any(1)

    def concepts_under(self, row: int) -> Tensor:
        return self.concepts[self.learned[self.is_under(row)[self.learned]]]

    def concepts_in_the_realm_of(self, row: int) -> Tensor:
        return self.concepts[self.learned[self.realms[self.learned] == self.realms[row]]]

    # ── What a photo shows ────────────────────────────────────────────────────────────────────────────────────────────

    def chances(self, summaries: Tensor) -> Tensor:
        """That each noun is the best name for the photo: [photos, nouns]. What is left of 1 is for none of them."""
        cosines = F.normalize(summaries[:, :SIGLIP_CHANNELS].float()) @ self.vectors.T
        leads = cosines - cosines.mean(1, keepdim=True) - NO_FIT
        logits = SHARPNESS * leads + self.priors + LEARNED_LEAD * (self.concepts != NOT_LEARNED)
        return F.pad(logits, (0, 1)).softmax(-1)[:, :-1]

    def probabilities(self, chances: Tensor) -> Tensor:
        """From one photo's chances. A noun is right where it is the best name, and where one that it takes in is."""
        of_lineages = chances[:, None].expand_as(self.lineages)
        totals = chances.new_zeros(len(self.nouns) + 1).index_add_(0, self.lineages.flatten(), of_lineages.flatten())
        return totals[:-1].clamp(max=1)

    def most_telling(self, probabilities: Tensor) -> int:
        """The noun that tells the most on average (Deng et al., 2012): "bird", where heron and egret are in doubt."""
        return int((probabilities * self.information).argmax())

    def cell_scores(self, features: Tensor, vector: Tensor) -> Tensor:
        """The logits of a noun's map in one photo."""
        cells = F.normalize(features[:CELLS, :SIGLIP_CHANNELS].float())
        return MAP_SHARPNESS * cells @ self._directions(vector)

    def _directions(self, vectors: Tensor) -> Tensor:
        """Without what all phrases share, such as "a photo of"."""
        return F.normalize(vectors - self._usual_phrase, dim=-1)

    @cached_property
    def _usual_phrase(self) -> Tensor:
        return self.vectors.mean(0)

    # ── What a noun borrows ───────────────────────────────────────────────────────────────────────────────────────────

    def borrowed(self, vector: Tensor, row: int) -> tuple[Tensor, Tensor]:
        """Each learned concept's share in a noun's weights, and each word's in those of its two forms [2, words].

        The noun has this phrase, and the realm and the broader nouns of this row.
        """
        likeness = self._directions(self.vectors[self.learned]) @ self._directions(vector)
        likeness += SAME_REALM * (self.realms[self.learned] == self.realms[row])
        likeness += TAKES_IT_IN * torch.isin(self.learned, self.lineages[row])
        logits = RELATIVES_SHARPNESS * likeness

        concepts = logits.new_zeros(self._concept_count).index_add_(0, self.concepts[self.learned], logits.softmax(0))
        of_forms = logits.expand(2, -1).masked_fill(self.learned_words == NOT_LEARNED, _NEVER).softmax(1)
        words = logits.new_zeros(2, self._word_count).scatter_add_(1, self.learned_words.clamp(min=0), of_forms)
        return concepts, words
