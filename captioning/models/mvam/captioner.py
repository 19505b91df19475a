"""Explains what changed between two pictures."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from captioning.backbones.features import Encode, Encoded
from captioning.core.checkpoints import Checkpoint, CheckpointSource
from captioning.core.explanation import Array, Explanation
from captioning.core.grid import CELLS, GRID
from captioning.core.images import PictureSource
from captioning.models.mvam.back_off import vaguer_start
from captioning.models.mvam.config import ChangeConfig
from captioning.models.mvam.network import ChangeNetwork
from captioning.models.mvam.perturbation import Perturbation, perturbed
from captioning.models.neural import Captioner, Forced, batches, checked_map

_MAPS = (2, GRID, GRID)


@dataclass(frozen=True, eq=False)
class ChangeExplanation(Explanation):
    """Maps are [2, 14, 14]: before, then after; row 0 is the top. They are the maps that the caption was read from."""

    changed: Array  # C, 0–1
    unchanged: Array  # U = 1 − C
    matches: NDArray[np.int64]  # [2, 14, 14, 2]: row and column of each cell's best match in the other picture
    drawn: NDArray[np.bool_]  # the cells that a perturbation drew
    attention: Array  # [words, 3] (Eq. 13): on the change, on before's unchanged part, on after's


@dataclass(frozen=True)
class ChangeQuery:
    before: PictureSource
    after: PictureSource
    changed: ArrayLike | None = None
    perturb: Perturbation | None = None
    forced: Forced = Forced()


class ChangeCaptioner(Captioner):
    _MODEL, _PURPOSE = "mvam", "describe changes between two pictures"

    def __init__(self, checkpoint: Checkpoint, device: torch.device, encode: Encode | None = None) -> None:
        super().__init__(checkpoint, device, encode)
        self._network = ChangeNetwork(ChangeConfig(**self._record.config), self._channels, self._vocabulary)
        self._network.load_state_dict(checkpoint.part("network"))
        self._network.to(device).eval()

    @classmethod
    def load(cls, checkpoint: CheckpointSource = "mvam-raf", *, device: str = "cpu") -> "ChangeCaptioner":
        """`checkpoint` is "mvam-raf", "mvam", "mvam-photo" or a checkpoint's folder."""
        return cls._load(checkpoint, device)

    def explain(
        self,
        before: PictureSource,
        after: PictureSource,
        *,
        changed: ArrayLike | None = None,
        perturb: Perturbation | None = None,
        caption: str | None = None,
        prefix: str | None = None,
        beam: int = 1,
    ) -> ChangeExplanation:
        """Caption a pair of paths or PIL images.

        `changed` [2, 14, 14] replaces the model's changed maps, and `perturb` then adds RAF's noise.
        `caption` forces the whole caption and `prefix` its start.
        """
        return self._answer([ChangeQuery(before, after, changed, perturb, Forced.of(caption, prefix))], beam)[0]

    def explain_many(
        self, inputs: Iterable[tuple[PictureSource, PictureSource]], *, beam: int = 1
    ) -> Iterator[ChangeExplanation]:
        """`explain` for each (before, after), in order and in batches."""
        for batch in batches(inputs):
            yield from self._answer([ChangeQuery(before, after) for before, after in batch], beam)

    def _answer(self, queries: Sequence[ChangeQuery], beam: int = 1) -> list[ChangeExplanation]:
        records, hedge = self._explain(queries, beam), self._network.config.hedge
        starts = {n: vaguer_start(seen, len(queries[n].forced.words), hedge) for n, seen in enumerate(records)}
        if vague := {n: replace(queries[n], forced=Forced(start)) for n, start in starts.items() if start}:
            for n, seen in zip(vague, self._answer(list(vague.values()), beam), strict=True):
                records[n] = seen
        return records

    @torch.no_grad()
    def _explain(self, queries: Sequence[ChangeQuery], beam: int) -> list[ChangeExplanation]:
        network = self._network
        pictures, places = self._encode_distinct([p for query in queries for p in (query.before, query.after)])
        pairs = torch.tensor(places, device=self._device).view(-1, 2)
        distinct, repeats = pairs.unique(dim=0, return_inverse=True)  # what-ifs on one pair share its matching
        matching = network.match(torch.stack([picture.features[:CELLS] for picture in pictures]), distinct)
        best = matching.selection.max(-1).indices
        notices = [
            self._notices(pictures[before], pictures[after], 1 - matching.unchanged[n], best[n])
            for n, (before, after) in enumerate(distinct.tolist())
        ]
        matching = type(matching)(*(part[repeats] for part in matching))

        unchanged = matching.unchanged.clone()
        drawn = torch.zeros_like(unchanged, dtype=torch.bool)
        for n, query in enumerate(queries):
            if query.changed is not None:
                unchanged[n] = 1 - checked_map(query.changed, _MAPS, "changed")
            if query.perturb is not None:
                unchanged[n], drawn[n] = perturbed(unchanged[n], query.perturb)

        memory = network.pool(matching, unchanged)
        captions, previous = self._decode(network.stepper(memory), [q.forced for q in queries], beam, network.rules)
        readout, _ = network.decoder(memory, previous)
        records = []
        for n, (query, caption, pair) in enumerate(zip(queries, captions, repeats.tolist(), strict=True)):
            maps = unchanged[n].view(_MAPS).cpu().numpy()
            records.append(
                ChangeExplanation(
                    **self._words(caption, query.forced, readout.log_probabilities[n, 0], list(notices[pair])),
                    changed=1 - maps,
                    unchanged=maps,
                    matches=np.stack(np.divmod(best[pair].view(_MAPS).cpu().numpy(), GRID), -1),
                    drawn=drawn[n].view(_MAPS).cpu().numpy(),
                    attention=readout.attention[n, 0, : len(caption.words)].cpu().numpy(),
                )
            )
        return records

    def _notices(self, before: Encoded, after: Encoded, changed: Tensor, matches: Tensor) -> list[str]:
        notices = self._strangeness_notices(before, after)
        if self._guard.is_elsewhere(before.features, after.features, changed):
            notices.append("Unusually little matches between the two pictures. They may not show the same place.")
        elif self._guard.is_far_view(before.features, after.features, matches):
            notices.append(
                "The viewpoint or the light differs more than the model learned to ignore, so it may see a change "
                "where there is none."
            )
        if before.size and after.size:
            (w1, h1), (w2, h2) = before.size, after.size
            if abs(w1 * h2 / (h1 * w2) - 1) > 0.02:
                notices.append(
                    f"The pictures differ in aspect ({w1}×{h1} and {w2}×{h2}). Each is squashed whole to a square, "
                    "so things may not match."
                )
        return notices
