"""Several WWT checkpoints that decode together, as the paper's best scores do. It gives words and no maps."""

from collections.abc import Sequence

import torch

from captioning.core.captioner import Captioner
from captioning.core.decoding import ensemble, search
from captioning.core.errors import InputError
from captioning.core.explanation import Explanation
from captioning.core.protocol import ModelInfo, Query
from captioning.models.wwt.model import DEFAULT_BEAM, WwtModel


class Ensemble:
    def __init__(self, members: Sequence[Captioner]) -> None:
        self._members = [member.model for member in members if isinstance(member.model, WwtModel)]
        vocabularies = {member.vocabulary.words for member in self._members}
        if len(self._members) < len(members) or len(vocabularies) > 1:
            raise InputError("An ensemble takes WWT checkpoints with one vocabulary: train them on the same data.")
        self.info = ModelInfo(
            " + ".join(member.name for member in members),
            pictures=1,
            fingerprint=" ".join(member.info.fingerprint for member in members),
            weights_checksum=" ".join(member.info.weights_checksum for member in members),
            accepts=("beam",),
            beam=DEFAULT_BEAM,
        )

    @torch.no_grad()
    def run(self, queries: Sequence[Query]) -> list[Explanation]:
        first = self._members[0]
        step = ensemble([member.network.stepper(member.memory_of(queries)[0]) for member in self._members])
        beam = max(query.beam for query in queries)
        captions = search(step, [[]] * len(queries), beam, first.network.rules, first.device)
        texts = [" ".join(first.vocabulary.decode(caption.words)) for caption in captions]  # an entry may be two words
        return [
            Explanation(self.info.name, tuple(text.split()), cut_off=caption.cut_off)
            for text, caption in zip(texts, captions, strict=True)
        ]
