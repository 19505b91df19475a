"""Caption Lens: two captioners that show why they said what they said.

The names in `__all__` are the public interface. They are imported on first use, so `--help` needs no torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from captioning.core.errors import InputError
    from captioning.core.images import load_image
    from captioning.models.mvam.captioner import ChangeCaptioner, ChangeExplanation
    from captioning.models.mvam.perturbation import Perturbation
    from captioning.models.wwt.captioner import ThemeCaptioner, ThemeExplanation

__all__ = [
    "ChangeCaptioner",
    "ChangeExplanation",
    "InputError",
    "Perturbation",
    "ThemeCaptioner",
    "ThemeExplanation",
    "load_image",
]
_HOMES = {
    "ChangeCaptioner": "models.mvam.captioner",
    "ChangeExplanation": "models.mvam.captioner",
    "InputError": "core.errors",
    "Perturbation": "models.mvam.perturbation",
    "ThemeCaptioner": "models.wwt.captioner",
    "ThemeExplanation": "models.wwt.captioner",
    "load_image": "core.images",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
