"""Several WWT checkpoints that decode together, as the paper's best scores do. It gives words and no maps."""

from collections.abc import Sequence

from more_itertools import flatten, unique_everseen

from captioning.core.captioner import Captioner
from captioning.core.decoding import ensemble, search
from captioning.core.devices import turn_on
from captioning.core.errors import InputError
from captioning.core.explanation import Explanation
from captioning.core.protocol import ModelInfo, Query
from captioning.models.neural import beam_by_beam
from captioning.models.wwt.model import DEFAULT_BEAM, WwtModel
from captioning.models.wwt.open import OpenNetwork


class Ensemble:
    def __init__(self, members: Sequence[Captioner]) -> None:
        self._members = [member.model for member in members if isinstance(member.model, WwtModel)]
        vocabularies = {(member.vocabulary.words, _open_nouns_of(member)) for member in self._members}
        if len(self._members) < len(members) or len(vocabularies) > 1:
            raise InputError("An ensemble takes WWT checkpoints with one vocabulary: train them on the same data.")
        self.info = ModelInfo(
            " + ".join(member.name for member in members),
            pictures=1,
            fingerprint=" ".join(member.info.fingerprint for member in members),
            weights_checksum=" ".join(member.info.weights_checksum for member in members),
            trained_on=frozenset().union(*(member.info.trained_on for member in members)),
            accepts=("beam",),
            beam=DEFAULT_BEAM,
        )

    def run(self, queries: Sequence[Query]) -> list[Explanation]:
        with turn_on(self._members[0].device):
            return beam_by_beam(self._explain, queries)

    def _explain(self, queries: Sequence[Query]) -> list[Explanation]:
        first = self._members[0]
        memories, filled = zip(*(member.memory_of(queries) for member in self._members), strict=True)
        steps = [member.network.stepper(memory) for member, memory in zip(self._members, memories, strict=True)]
        rules = first.network.rules_for(memories[0])
        captions = search(ensemble(steps), [[]] * len(queries), queries[0].beam, rules, first.device)

        explanations = []
        for caption, *of_each_member in zip(captions, *filled, strict=True):
            vocabulary = of_each_member[0].vocabulary(first.vocabulary)
            if any(own.nouns != of_each_member[0].nouns for own in of_each_member):
                raise InputError(f"{self.info.name}: they see different subjects. Train them on the same data.")
            words = tuple(" ".join(vocabulary.decode(caption.words)).split())  # an entry may be two words
            warnings = tuple(unique_everseen(flatten(own.notices for own in of_each_member)))
            explanations.append(Explanation(self.info.name, words, cut_off=caption.cut_off, notices=warnings))
        return explanations


def _open_nouns_of(model: WwtModel) -> tuple[object, ...]:
    return model.network.nouns.nouns if isinstance(model.network, OpenNetwork) else ()
