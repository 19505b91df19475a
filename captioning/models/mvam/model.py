"""An M-VAM checkpoint behind the protocol."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from pydantic import TypeAdapter
from torch import Tensor

from captioning.core.checkpoints import Checkpoint
from captioning.core.devices import turn_on
from captioning.core.explanation import ChangeExplanation
from captioning.core.grid import Array
from captioning.core.pictures import Picture
from captioning.core.protocol import ModelInfo, Query
from captioning.core.tokens import Vocabulary
from captioning.models.backbones import CELLS, GRID
from captioning.models.backbones.features import Encode, Encoded
from captioning.models.mvam import paper
from captioning.models.mvam.ablations import build_ablation
from captioning.models.mvam.matching import ViewpointMatcher
from captioning.models.mvam.network import (
    ChangeNetwork,
    Decode,
    MvamConfig,
    build_paper,
    first_back_off,
    stepper,
)
from captioning.models.mvam.relations import build_relations
from captioning.models.mvam.retired.photos import build_photos
from captioning.models.mvam.retired.scenes import build_scenes
from captioning.models.mvam.things import (
    Changes,
    Namer,
    ThingNetwork,
    build_things,
    changes_told,
    with_names,
)
from captioning.models.neural import Departures, NeuralModel, PairSteps, architecture_named, by_cell

_MAPS = (2, GRID, GRID)
_METHOD = "The chance that a cell has no match in the other picture. The caption was read through this map."
_SAME_ASPECT = 0.02  # how far the ratio of two aspects may be from 1
_ELSEWHERE = (
    "More differs here than in the pairs that the model learned from. The caption may miss some of it, or the "
    "pictures may not show the same place."
)
_FAR_VIEW = (
    "The viewpoint or the light differs more than the model learned to ignore, so it may see a change where there "
    "is none."
)


ARCHITECTURES = {
    "mvam-paper": build_paper,
    "mvam-relations": build_relations,
    "mvam-things": build_things,
    "mvam-scenes": build_scenes,
    "mvam-photos": build_photos,
    "mvam-ablation": build_ablation,
}


def build_network(config: MvamConfig, channels: int, vocabulary: Vocabulary) -> ChangeNetwork:
    return architecture_named(config.architecture, ARCHITECTURES)(config, channels, vocabulary)


class MvamModel(NeuralModel):
    def __init__(self, checkpoint: Checkpoint, device: torch.device, encode: Encode | None = None) -> None:
        super().__init__(checkpoint, device, encode)
        config = TypeAdapter(MvamConfig).validate_python(checkpoint.metadata.config)
        self.network = build_network(config, self.channels, self.vocabulary)
        self.network.load_state_dict(checkpoint.part("network"))
        with turn_on(device):
            self.network.to(device).eval()
            names = checkpoint.part("names")
            self.namer = Namer(names, self.vocabulary, device) if names else None
        self.info = ModelInfo(
            checkpoint.name,
            pictures=2,
            fingerprint=checkpoint.fingerprint(config),
            weights_checksum=checkpoint.weights_checksum,
            trained_on=checkpoint.metadata.trained_on,
            accepts=("beam", "caption", "prefix", "changed", "perturb"),
        )

    def _explain(self, queries: Sequence[Query]) -> list[ChangeExplanation]:
        """A caption with a doubtful name is decoded again from a vaguer word, until no such name is left."""
        answers = self._decode_pairs(queries)
        doubtful = {
            n: found
            for n, (explanation, query) in enumerate(zip(answers, queries, strict=True))
            if (found := first_back_off(explanation, len(query.forced), self.network.config.hedge, self.vocabulary))
        }
        if doubtful:
            again = self._explain([replace(queries[n], prefix=start) for n, (start, _) in doubtful.items()])
            for (n, (_, back_off)), explanation in zip(doubtful.items(), again, strict=True):
                answers[n] = replace(explanation, back_offs=(back_off, *explanation.back_offs))
        return answers

    def _decode_pairs(self, queries: Sequence[Query]) -> list[ChangeExplanation]:
        network = self.network
        pictures, pairs = self._encode_distinct(queries)
        # What-ifs on one pair share its matching. Apple's GPUs cannot find distinct rows.
        distinct, pair_of_query = (part.to(self.device) for part in pairs.cpu().unique(dim=0, return_inverse=True))
        matching = network.match(torch.stack([picture.features[:CELLS] for picture in pictures]), distinct)
        best_matches = matching.selection.max(-1).indices  # [distinct pairs, 2, cells]
        notices = [
            self._notices(pictures[before], pictures[after], matching.unchanged[n], best_matches[n])
            for n, (before, after) in enumerate(distinct.tolist())
        ]
        matching = paper.Matching(*(part[pair_of_query] for part in matching))

        unperturbed = matching.unchanged.clone()
        for n, query in enumerate(queries):
            if query.changed is not None:
                unperturbed[n] = 1 - by_cell(query.changed, _MAPS, "changed")
        unchanged = unperturbed.clone()
        drawn = torch.zeros_like(unchanged, dtype=torch.bool)
        for n, query in enumerate(queries):
            if query.perturb is not None:
                unchanged[n], drawn[n] = paper.perturb(unperturbed[n], query.perturb)

        decode, changes = self._decoding(queries, matching, unchanged)
        captions, previous = self._decode(stepper(decode), queries, network.rules)
        # Retracing the caption makes its maps exactly those of that caption forced.
        readout, _ = decode(previous, ())
        blobs = None if changes is None else self._blobs_told(changes, previous)

        answers = []
        for n, (query, caption, pair) in enumerate(zip(queries, captions, pair_of_query.tolist(), strict=True)):
            steps = self._step_of_each_word(caption)
            answers.append(
                ChangeExplanation(
                    **self._word_fields(caption, query, readout.log_probabilities[n, 0], notices[pair]),
                    changed=_on_the_grid(paper.changed_map(unchanged[n])),
                    unchanged=_on_the_grid(unchanged[n]),
                    matches=np.stack(np.divmod(_on_the_grid(best_matches[pair]), GRID), -1),
                    drawn=drawn[n].view(_MAPS).cpu().numpy(),
                    attention=readout.attention[n, 0, steps].cpu().numpy(),
                    blobs=None if blobs is None else blobs[n, steps].cpu().numpy(),
                    unperturbed=_on_the_grid(paper.changed_map(unperturbed[n])) if query.perturb else None,
                    map_method=_METHOD,
                )
            )
        return answers

    def _decoding(
        self, queries: Sequence[Query], matching: paper.Matching, unchanged: Tensor
    ) -> tuple[Decode, Changes | None]:
        """With the changes that it tells in turn, if the architecture parts its map into some."""
        network = self.network
        if not isinstance(network, ThingNetwork):
            return network.decoding(network.pool(matching, unchanged), unchanged), None
        found = network.pool.find(matching, unchanged)
        changes = Changes.of(found, self.device)
        decode = network.decoding(network.pool.read(changes, matching, unchanged), unchanged)
        if not self.namer:
            return decode, changes
        pictures = [query.pictures for query in queries]
        names = torch.stack(list(map(self.namer.names, pictures, paper.changed_map(unchanged), found)))
        return with_names(decode, names, self.namer), changes

    def _blobs_told(self, changes: Changes, previous: Tensor) -> Tensor:
        """[queries, steps, 2, rows, columns]: the cells through which the decoder read at each step."""
        assert isinstance(self.network, ThingNetwork)
        told = changes_told(previous, self.network.conjunction, None)[:, 0]
        rows = torch.arange(len(told), device=self.device)[:, None]
        return changes.cells.transpose(1, 2)[rows, told].reshape(*told.shape, *_MAPS).bool()

    def _notices(self, before: Encoded, after: Encoded, unchanged: Tensor, matches: Tensor) -> list[str]:
        notices = self._unfamiliarity_notices(before, after)
        if self.out_of_distribution.is_elsewhere(before.features, after.features, paper.changed_map(unchanged)):
            notices.append(_ELSEWHERE)
        elif self.out_of_distribution.is_far_view(before.features, after.features, matches):
            notices.append(_FAR_VIEW)
        if before.size and after.size and _differ_in_aspect(before.size, after.size):
            sizes = "{}×{} and {}×{}".format(*before.size, *after.size)
            notices.append(
                f"The pictures differ in aspect ({sizes}). Each is squashed whole to a square, so things may not match."
            )
        return notices


def _on_the_grid(cells: Tensor) -> Array:
    return cells.view(_MAPS).cpu().numpy()


def _differ_in_aspect(first: tuple[int, int], second: tuple[int, int]) -> bool:
    first_aspect, second_aspect = (width / height for width, height in (first, second))
    return abs(first_aspect / second_aspect - 1) > _SAME_ASPECT


# ── Intermediate values ───────────────────────────────────────────────────────────────────────────────────────────────
# One pair is taken through the network's own parts, and what passes between them is kept.

_VECTORS = 3  # of one change; an architecture that tells several has more


@torch.no_grad()
def pair_steps(model: MvamModel, before: Picture, after: Picture) -> PairSteps:
    network = model.network
    matcher = network.match
    cells = torch.stack([picture.features[:CELLS] for picture in model.encode([before, after])])
    features, keys = matcher.similarity(cells) if isinstance(matcher, ViewpointMatcher) else (cells, cells)
    matching = matcher(cells, torch.tensor([[0, 1]], device=cells.device))
    nothing_changed = torch.ones_like(matching.unchanged)
    return PairSteps(
        grid=(GRID, GRID),
        features=_of_the_pair(features[None]),
        similarity=_of_the_pair(paper.similarity_of(keys[None])),
        is_cosine=network.config.similarity == "cosine",
        selection=_of_the_pair(matching.selection),
        vectors=_of_the_pair(network.pool(matching, matching.unchanged))[:_VECTORS],
        vectors_of_empty_map=_of_the_pair(network.pool(matching, nothing_changed))[:_VECTORS],
        departures=_departures(network.config),
    )


def _of_the_pair(batch_of_one: Tensor) -> Array:
    return batch_of_one[0].float().cpu().numpy()


def _departures(config: MvamConfig) -> Departures:
    departures: Departures = {}
    if config.similarity == "cosine":
        departures["similarity"] = "It takes the cosine of learned features, so that similarity has a fixed range."
    if config.viewpoint_prior:
        departures["selection"] = (
            "It first works out the camera's move from the surest matches, and marks down any match far from where "
            "that move would put it. Otherwise a thing that moved would simply match itself."
        )
        departures["maps"] = "A cell that has left the other picture's view does not count as changed."
    if config.refinement:
        refined = "A few learned layers correct the map from each cell's neighbours."
        departures["maps"] = f"{departures.get('maps', '')} {refined}".strip()
    if config.pooling != "mean":
        departures["vectors"] = (
            "All three vectors are scaled by the changed map, and it leaves out each picture's plain mean. "
            "So no change can reach the caption around the map."
        )
    if config.pooling == "relations":
        departures["vectors"] += " The last two tell of a neighbour, by which a thing with a twin can be placed."
    if config.pooling == "things":
        departures["vectors"] += " Each of up to three changes has its own three vectors; these are the first one's."
    if config.has_names:
        departures["words"] = (
            "The decoder writes “thing”. Another network, SigLIP, looks at the changed cells and chooses its name "
            "among some hundreds; when it is unsure, the caption says “something”."
        )
    elif config.hedge:
        departures["words"] = "A doubtful name gives way to a vaguer one, such as “person” or “something”."
    return departures
