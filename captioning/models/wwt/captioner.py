"""Captions a photo, and ties each word to a concept and a region."""

import difflib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from captioning.backbones.features import Encode
from captioning.core.checkpoints import Checkpoint, CheckpointSource
from captioning.core.errors import InputError
from captioning.core.explanation import Array, Explanation
from captioning.core.grid import CELLS, GRID
from captioning.core.images import PictureSource
from captioning.core.vocabulary import Vocabulary
from captioning.models.neural import Captioner, Forced, batches, checked_map
from captioning.models.wwt.config import ThemeConfig
from captioning.models.wwt.network import ThemeNetwork, WhatIf

DEFAULT_BEAM = 3


@dataclass(frozen=True, eq=False)
class ThemeExplanation(Explanation):
    spatial: Array  # α^c [words, 14, 14]; each map sums to 1, and row 0 is the top
    concepts: Array  # α^t [words, concepts]; each row sums to 1
    detected: Array  # T [concepts], 0–1
    concept_names: tuple[str, ...]


@dataclass(frozen=True)
class ThemeQuery:
    photo: PictureSource
    concepts: Mapping[str, float] | None = None
    hidden: ArrayLike | None = None
    forced: Forced = Forced()


def theme_network(checkpoint: Checkpoint, channels: int) -> ThemeNetwork:
    record = checkpoint.record
    themes = {name: tuple(words) for name, words in record.themes.items()}
    network = ThemeNetwork(ThemeConfig(**record.config), channels, Vocabulary(record.vocabulary), themes, final=True)
    network.load_state_dict(checkpoint.part("network"))
    return network


class ThemeCaptioner(Captioner):
    _MODEL, _PURPOSE = "wwt", "caption single photos"

    def __init__(self, checkpoint: Checkpoint, device: torch.device, encode: Encode | None = None) -> None:
        super().__init__(checkpoint, device, encode)
        self._network = theme_network(checkpoint, self._channels).to(device).eval()
        self._names = tuple(self._network.themes)
        self._theme_of = {word: n for n, words in enumerate(self._network.themes.values()) for word in words}

    @classmethod
    def load(cls, checkpoint: CheckpointSource = "wwt-rl", *, device: str = "cpu") -> "ThemeCaptioner":
        """`checkpoint` is "wwt-rl", "wwt" or a checkpoint's folder."""
        return cls._load(checkpoint, device)

    def explain(
        self,
        photo: PictureSource,
        *,
        beam: int = DEFAULT_BEAM,
        concepts: Mapping[str, float] | None = None,
        hidden: ArrayLike | None = None,
        caption: str | None = None,
        prefix: str | None = None,
    ) -> ThemeExplanation:
        """Caption a path or a PIL image.

        `concepts` overwrites T, by a concept's name or any of its words. `hidden` [14, 14] is true for cells that
        neither the attention nor the detector may use. `caption` forces the whole caption and `prefix` its start.
        """
        return self._answer([ThemeQuery(photo, concepts, hidden, Forced.of(caption, prefix))], beam)[0]

    def explain_many(self, inputs: Iterable[PictureSource], *, beam: int = DEFAULT_BEAM) -> Iterator[ThemeExplanation]:
        """`explain` for each photo, in order and in batches."""
        for batch in batches(inputs):
            yield from self._answer([ThemeQuery(photo) for photo in batch], beam)

    @torch.no_grad()
    def _answer(self, queries: Sequence[ThemeQuery], beam: int = DEFAULT_BEAM) -> list[ThemeExplanation]:
        network = self._network
        hidden = torch.stack([_hidden_cells(query.hidden) for query in queries]).to(self._device)
        overrides = torch.stack([self._overrides(query.concepts or {}) for query in queries]).to(self._device)
        photos, places = self._encode_distinct([query.photo for query in queries])
        what_if = WhatIf(torch.tensor(places, device=self._device), hidden, overrides)
        memory = network.encode(torch.stack([photo.features for photo in photos]), what_if)
        captions, previous = self._decode(network.stepper(memory), [q.forced for q in queries], beam, network.rules)
        readout, _ = network(memory, previous)
        return [
            ThemeExplanation(
                **self._words(
                    caption, query.forced, readout.log_probabilities[n, 0], self._strangeness_notices(photos[places[n]])
                ),
                spatial=readout.spatial[n, 0, : len(caption.words)].reshape(-1, GRID, GRID).cpu().numpy(),
                concepts=readout.concepts[n, 0, : len(caption.words)].contiguous().cpu().numpy(),
                detected=memory.detected[n].cpu().numpy(),
                concept_names=self._names,
            )
            for n, (query, caption) in enumerate(zip(queries, captions, strict=True))
        ]

    def _overrides(self, concepts: Mapping[str, float]) -> Tensor:
        overrides = torch.full((len(self._names),), float("nan"))
        for name, value in concepts.items():
            word = str(name).strip().lower()
            if word not in self._theme_of:
                close = difflib.get_close_matches(word[:40], self._names)
                hint = f" Did you mean: {', '.join(close)}?" if close else ""
                raise InputError(f"{word[:40]!r} is not one of this model's concepts.{hint}")
            if not isinstance(value, Real) or not 0 <= float(value) <= 1:
                raise InputError(f"The concept {word!r} needs a value from 0 to 1, not {value!r}.")
            overrides[self._theme_of[word]] = float(value)
        return overrides


def _hidden_cells(mask: ArrayLike | None) -> Tensor:
    if mask is None:
        return torch.zeros(CELLS, dtype=torch.bool)
    hidden = checked_map(mask, (GRID, GRID), "hidden") > 0.5
    if hidden.all():
        raise InputError("Every cell is hidden. Leave the model at least one to look at.")
    return hidden
