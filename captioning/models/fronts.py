"""`ChangeCaptioner` and `ThemeCaptioner`: a captioner with the arguments and the record of one of our two models."""

from collections.abc import Iterable, Iterator, Mapping
from typing import cast

from numpy.typing import ArrayLike

from captioning.core.captioner import Captioner
from captioning.core.checkpoints import CheckpointSource
from captioning.core.errors import InputError
from captioning.core.explanation import ChangeExplanation, ThemeExplanation
from captioning.core.images import PictureSource
from captioning.core.protocol import Perturbation
from captioning.core.shipped import FOR_PHOTOS, FOR_SCENE_PAIRS
from captioning.models.registry import load_trained
from captioning.models.wwt.model import DEFAULT_BEAM


class ChangeCaptioner(Captioner):
    @classmethod
    def load(cls, checkpoint: CheckpointSource = FOR_SCENE_PAIRS[0], *, device: str = "cpu") -> "ChangeCaptioner":
        """`checkpoint` is "mvam-raf", "mvam", "mvam-photo" or a checkpoint's folder."""
        loaded = load_trained(checkpoint, device=device)
        if loaded.info.pictures != 2:
            raise InputError(f"{loaded.name}: this checkpoint does not describe changes between two pictures.")
        return cls(loaded.model, loaded.source)

    def explain(  # type: ignore[override]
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
        """Caption a pair of paths, PIL images or NumPy arrays.

        `changed` [2, 14, 14] replaces the model's changed maps, and `perturb` then adds RAF's noise.
        `caption` forces the whole caption and `prefix` its start.
        """
        seen = super().explain(
            before, after, changed=changed, perturb=perturb, caption=caption, prefix=prefix, beam=beam
        )
        return cast(ChangeExplanation, seen)

    def explain_many(
        self, inputs: Iterable[tuple[PictureSource, PictureSource]], *, beam: int | None = 1
    ) -> Iterator[ChangeExplanation]:
        """`explain` for each (before, after), in order and in batches."""
        return cast(Iterator[ChangeExplanation], super().explain_many(inputs, beam=beam))


class ThemeCaptioner(Captioner):
    @classmethod
    def load(cls, checkpoint: CheckpointSource = FOR_PHOTOS[0], *, device: str = "cpu") -> "ThemeCaptioner":
        """`checkpoint` is "wwt-rl", "wwt" or a checkpoint's folder."""
        loaded = load_trained(checkpoint, device=device)
        if loaded.info.pictures != 1:
            raise InputError(f"{loaded.name}: this checkpoint does not caption single photos.")
        return cls(loaded.model, loaded.source)

    def explain(  # type: ignore[override]
        self,
        photo: PictureSource,
        *,
        beam: int = DEFAULT_BEAM,
        concepts: Mapping[str, float] | None = None,
        hidden: ArrayLike | None = None,
        caption: str | None = None,
        prefix: str | None = None,
    ) -> ThemeExplanation:
        """Caption a path, a PIL image or a NumPy array.

        `concepts` overwrites T, by a concept's name or any of its words. `hidden` [14, 14] is true for cells that
        neither the attention nor the detector may use. `caption` forces the whole caption and `prefix` its start.
        """
        seen = super().explain(photo, beam=beam, concepts=concepts, hidden=hidden, caption=caption, prefix=prefix)
        return cast(ThemeExplanation, seen)

    def explain_many(
        self, inputs: Iterable[PictureSource], *, beam: int | None = DEFAULT_BEAM
    ) -> Iterator[ThemeExplanation]:
        """`explain` for each photo, in order and in batches."""
        return cast(Iterator[ThemeExplanation], super().explain_many(inputs, beam=beam))
