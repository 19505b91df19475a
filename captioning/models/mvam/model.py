"""An M-VAM checkpoint behind the protocol."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from cachetools import LRUCache, cached
from pydantic import TypeAdapter
from torch import Tensor

from captioning.core.checkpoints import Checkpoint
from captioning.core.devices import to_device, turn_on
from captioning.core.explanation import AROUND_THE_MAP, ChangeExplanation, Rival
from captioning.core.grid import Array
from captioning.core.pictures import Picture
from captioning.core.protocol import ModelInfo, Query
from captioning.core.tokens import CONJUNCTION, Vocabulary
from captioning.models.backbones import CELLS, GRID
from captioning.models.backbones.features import Encode, Encoded
from captioning.models.mvam import paper
from captioning.models.mvam.ablations import build_ablation
from captioning.models.mvam.alignment import aligned
from captioning.models.mvam.edits import (
    COLORED,
    FADED,
    REPLACED,
    AlignedMatcher,
    EditNamer,
    EditPooling,
    build_edits,
    with_true_fading,
)
from captioning.models.mvam.matching import OcclusionMatcher, ViewpointMatcher
from captioning.models.mvam.network import (
    ChangeNetwork,
    Decode,
    MvamConfig,
    build_paper,
    first_back_off,
    stepper,
)
from captioning.models.mvam.printed import build_printed, build_subtraction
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
from captioning.models.neural import (
    RIVALS,
    Departures,
    Naming,
    NeuralModel,
    PairSteps,
    architecture_named,
    by_cell,
    step_of_each_word,
)

_MAPS = (2, GRID, GRID)
_REMEMBERED_PAIRS = 8  # under 2 MB each
_METHOD = "The chance that a cell has no match in the other picture. The caption was read through this map."
_METHOD_WITH_MEANS = f"{_METHOD} By Eq. 10, {AROUND_THE_MAP}"
_SAME_ASPECT = 0.02  # how far the ratio of two aspects may be from 1
_ELSEWHERE = (
    "More differs here than in the pairs that the model learned from. The caption may miss some of it, or the "
    "pictures may not show the same place."
)
_UNREADABLE = (
    "This looks like a view from the air, a screen, a drawing or a page of text. The model only knows things in "
    "ordinary photos, so it names nothing, and may miss a change. The map shows what it can tell."
)
_FAR_VIEW = (
    "The viewpoint or the light differs more than the model learned to ignore, so it may see a change where there "
    "is none."
)


ARCHITECTURES = {
    "mvam-paper": build_paper,
    "mvam-printed": build_printed,
    "mvam-subtraction": build_subtraction,
    "mvam-relations": build_relations,
    "mvam-edits": build_edits,
    "mvam-things": build_things,
    "mvam-scenes": build_scenes,
    "mvam-photos": build_photos,
    "mvam-ablation": build_ablation,
}


def build_network(config: MvamConfig, channels: int, vocabulary: Vocabulary) -> ChangeNetwork:
    return architecture_named(config.architecture, ARCHITECTURES)(config, channels, vocabulary)


class _Decoding(NamedTuple):
    decode: Decode
    changes: Changes | None  # those that it tells in turn, if the architecture parts its map into some
    is_unreadable: list[bool]  # for each query
    is_of_the_whole: list[bool]  # likewise: whether the picture as a whole has changed


class _Compared(NamedTuple):
    """All that no what-if can alter, with a row for each pair."""

    matching: paper.Matching
    best_matches: Tensor  # [pairs, 2, cells]
    notices: list[list[str]]


class MvamModel(NeuralModel):
    def __init__(self, checkpoint: Checkpoint, device: torch.device, encode: Encode | None = None) -> None:
        super().__init__(checkpoint, device, encode)
        config = TypeAdapter(MvamConfig).validate_python(checkpoint.metadata.config)
        self.network = build_network(config, self.channels, self.vocabulary)
        self.network.load_state_dict(checkpoint.part("network"))
        if isinstance(self.network.match, OcclusionMatcher):
            self.network.match.caution = config.caution
        with turn_on(device):
            self.network.to(device).eval()
            names = checkpoint.part("names")
            namer = EditNamer if isinstance(self.network.pool, EditPooling) else Namer
            self.namer = namer(names, self.vocabulary, device) if names else None
        remembering = cached(LRUCache(_REMEMBERED_PAIRS), key=_key_of_a_pair, lock=threading.Lock())
        self._compared_alone = remembering(lambda query: self._compared([query]))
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
                has_a_first_choice = _UNREADABLE not in explanation.notices
                answers[n] = replace(explanation, back_offs=(back_off, *explanation.back_offs) * has_a_first_choice)
        return answers

    def _decode_pairs(self, queries: Sequence[Query]) -> list[ChangeExplanation]:
        network = self.network
        # What-ifs on one pair share its matching, and those that come later find it remembered.
        of_each_pair = {_identity_of(query): query for query in queries}
        pair_of_query = [list(of_each_pair).index(_identity_of(query)) for query in queries]
        is_one_pair = len(of_each_pair) == 1
        compared = self._compared_alone(queries[0]) if is_one_pair else self._compared(list(of_each_pair.values()))
        best_matches, notices = compared.best_matches, compared.notices
        rows = to_device(pair_of_query, self.device)
        matching = paper.Matching(*(part.index_select(0, rows) for part in compared.matching))

        unperturbed = matching.unchanged.clone()
        for n, query in enumerate(queries):
            if query.changed is not None:
                unperturbed[n] = 1 - by_cell(query.changed, _MAPS, "changed")
        unchanged = unperturbed.clone()
        drawn = torch.zeros_like(unchanged, dtype=torch.bool)
        for n, query in enumerate(queries):
            if query.perturb is not None:
                unchanged[n], drawn[n] = paper.perturb(unperturbed[n], query.perturb)

        are_strange = [bool(notices[pair]) for pair in pair_of_query]
        decode, changes, is_unreadable, is_of_the_whole = self._decoding(queries, matching, unchanged, are_strange)
        captions, previous = self._decode(stepper(decode), queries, [self.vocabulary] * len(queries), network.rules)
        # Retracing the caption makes its maps exactly those of that caption forced.
        readout, _ = decode(previous, ())
        blobs = None if changes is None else self._blobs_told(changes, previous)

        answers = []
        for n, (query, caption, pair) in enumerate(zip(queries, captions, pair_of_query, strict=True)):
            steps = step_of_each_word(caption, self.vocabulary)
            own_notices = [_UNREADABLE, *notices[pair]] if is_unreadable[n] else notices[pair]
            if is_of_the_whole[n]:
                own_notices = [notice for notice in own_notices if notice != _ELSEWHERE]  # all of the map is lit
            answers.append(
                ChangeExplanation(
                    **self._word_fields(caption, query, self.vocabulary, readout.log_probabilities[n, 0], own_notices),
                    changed=_on_the_grid(paper.changed_map(unchanged[n])),
                    unchanged=_on_the_grid(unchanged[n]),
                    matches=np.stack(np.divmod(_on_the_grid(best_matches[pair]), GRID), -1),
                    drawn=drawn[n].view(_MAPS).cpu().numpy(),
                    attention=readout.attention[n, 0, steps].cpu().numpy(),
                    blobs=None if blobs is None else blobs[n, steps].cpu().numpy(),
                    unperturbed=_on_the_grid(paper.changed_map(unperturbed[n])) if query.perturb else None,
                    map_method=_METHOD_WITH_MEANS if network.config.pooling == "mean" else _METHOD,
                )
            )
        return answers

    def _compared(self, queries: Sequence[Query]) -> _Compared:
        pictures, pairs = self._encode_distinct(queries)
        cells = torch.stack([picture.features[:CELLS] for picture in pictures])
        matching = self.matched(cells, pairs, [query.pictures for query in queries])
        best_matches = matching.selection.max(-1).indices
        notices = [
            self._notices(pictures[before], pictures[after], matching.unchanged[n], best_matches[n])
            for n, (before, after) in enumerate(pairs.tolist())
        ]
        return _Compared(matching, best_matches, notices)

    def matched(self, cells: Tensor, pairs: Tensor, pictures: Sequence[Sequence[Picture]]) -> paper.Matching:
        """`pairs` indexes `cells`, and `pictures` holds each pair's two."""
        match = self.network.match
        alignments = (
            [to_device(np.stack([aligned(*pair) for pair in pictures]), self.device)]
            if isinstance(match, AlignedMatcher)
            else []
        )
        matching: paper.Matching = match(cells, pairs, *alignments)
        return matching

    def _decoding(
        self, queries: Sequence[Query], matching: paper.Matching, unchanged: Tensor, are_strange: Sequence[bool]
    ) -> _Decoding:
        network, namer = self.network, self.namer
        is_unreadable = [False] * len(queries)
        if not isinstance(network, ThingNetwork):
            decode = network.decoding(network.pool(matching, unchanged), unchanged)
            return _Decoding(decode, None, is_unreadable, [False] * len(queries))

        found = network.pool.find(matching, unchanged)
        seen_through = ([query.pictures for query in queries], paper.changed_map(unchanged), found)
        names, next_name_at = [], [CONJUNCTION]
        if isinstance(namer, EditNamer):
            found, names, is_unreadable = map(list, zip(*map(namer.name, *seen_through, are_strange), strict=True))
            next_name_at += [REPLACED] if REPLACED in self.vocabulary else []
        elif namer:
            names = list(map(namer.names, *seen_through))
        changes = Changes.of(found, network.pool.kinds, self.device)
        decode = network.decoding(network.pool.read(changes, matching, unchanged), unchanged)
        if namer:
            decode = with_names(decode, torch.stack(names), namer, next_name_at)
        is_of_the_whole = [any(change.kind == "picture" for change in own) for own in found]
        if any(is_of_the_whole) and FADED in self.vocabulary and COLORED in self.vocabulary:
            wholes = {n: query.pictures for n, query in enumerate(queries) if is_of_the_whole[n]}
            decode = with_true_fading(decode, wholes, self.vocabulary)
        return _Decoding(decode, changes, is_unreadable, is_of_the_whole)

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


def _identity_of(query: Query) -> tuple[object, ...]:
    """Of its pair, among the queries of one call. No file need be read for it."""
    return tuple(picture.path or picture for picture in query.pictures)


def _key_of_a_pair(query: Query) -> tuple[str, ...]:
    return tuple(picture.key() for picture in query.pictures)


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
    matching = model.matched(cells, torch.tensor([[0, 1]], device=cells.device), [(before, after)])
    if isinstance(matcher, ViewpointMatcher):
        features, keys = matcher.similarity(cells)
    else:
        features = keys = matching.features[0]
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
        namings=tuple(_namings(model, matching, (before, after))) if model.namer else None,
    )


def _namings(model: MvamModel, matching: paper.Matching, pictures: Sequence[Picture]) -> Iterator[Naming]:
    assert model.namer and isinstance(model.network, ThingNetwork)
    (changes,) = model.network.pool.find(matching, matching.unchanged)
    changed = paper.changed_map(matching.unchanged)[0]
    for change in changes:
        for side in np.flatnonzero(change.cells.any(1) & (change.kind != "picture")).tolist():
            view, crop = model.namer.look(pictures[side], changed[side], change.cells[side])
            chances, words = model.namer.chances(view[None])[0].topk(RIVALS)
            yield Naming(side, crop, tuple(map(Rival, model.vocabulary.decode(words.tolist()), chances.tolist())))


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
    if config.pooling == "edits":
        departures["selection"] = (
            "It first lays one picture over the other, by keypoints and optical flow, and marks down any match far "
            "from where that puts it. Otherwise a thing that moved would simply match itself."
        )
        departures["maps"] += " They also read how much the cell's pixels differ once the pictures are aligned."
    if config.tells_things:
        departures["vectors"] += " Each of up to three changes has its own three vectors; these are the first one's."
    if config.has_names:
        departures["words"] = (
            "The decoder writes “thing”, and that word's probability is shared among the names of the last step. When "
            "none of them is sure, the caption says “something”."
        )
        if config.pooling == "edits":
            departures["naming"] = (
                "The two ends of a change are named apart. If they are surely two things, one was replaced by the "
                "other, or one has gone and the other has come. Only one and the same thing can have moved."
            )
    elif config.hedge:
        departures["words"] = "A doubtful name gives way to a vaguer one, such as “person” or “something”."
    return departures
