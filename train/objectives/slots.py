"""Captions as the decoder of "mvam-things" learns them: with "thing" where the changed thing is named."""

import numpy as np
import torch
from torch import Tensor

from captioning.core.decoding import previous_words
from captioning.core.transfer import sent, sent_like
from captioning.core.vocabulary import CONJUNCTION
from captioning.models.mvam.naming import SLOT, as_slots
from train.batches import Corpus
from train.names import own_nouns
from train.nouns import NOUNS


class Slots:
    def __init__(self, corpus: Corpus) -> None:
        self._vocabulary = vocabulary = corpus.vocabulary
        self._nouns = vocabulary.encode([*NOUNS, *own_nouns(corpus.examples, vocabulary)])
        words = [word for references in corpus.references for reference in references for word in reference]
        self._uses = torch.from_numpy(np.bincount(words, minlength=len(vocabulary))).float()

    def __call__(self, words: Tensor) -> tuple[Tensor, Tensor]:
        """What the decoder reads before each step, and what it should write. All are [pairs, captions, steps].

        In "a mug was left on the table", the rarer noun is taken for the name, and the other for part of the wording.
        """
        slot, conjunction = self._vocabulary.encode([SLOT, CONJUNCTION])
        slotted = as_slots(words, sent_like(words, self._nouns), self._vocabulary)
        uses = sent(self._uses, words.device)[words].masked_fill(slotted != slot, torch.inf)
        clauses = (words == conjunction).cumsum(-1)
        in_its_clause = clauses[..., None] == clauses[..., None, :]
        has_a_rarer = (in_its_clause & (uses[..., None, :] < uses[..., None])).any(-1)
        return previous_words(slotted), torch.where((slotted == slot) & has_a_rarer, words, slotted)
