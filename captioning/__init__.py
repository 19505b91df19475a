"""Caption Lens: see why a captioning model said what it said.

The names in `__all__` are the public interface. They are imported on first use, so `--help` needs no torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from captioning.core.errors import InputError
    from captioning.core.explanation import ChangeExplanation, Explanation, ThemeExplanation
    from captioning.core.pictures import load_image
    from captioning.core.protocol import ModelInfo, Perturbation, Query
    from captioning.models.registry import ChangeCaptioner, ThemeCaptioner, load
    from captioning.runs.analyze import analyze
    from captioning.runs.looking import judge
    from captioning.runs.run import open_run
    from captioning.server.app import create_app

__all__ = [
    "ChangeCaptioner",
    "ChangeExplanation",
    "Explanation",
    "InputError",
    "ModelInfo",
    "Perturbation",
    "Query",
    "ThemeCaptioner",
    "ThemeExplanation",
    "analyze",
    "create_app",
    "judge",
    "load",
    "load_image",
    "open_run",
]
_HOMES = {
    "ChangeCaptioner": "models.registry",
    "ChangeExplanation": "core.explanation",
    "Explanation": "core.explanation",
    "InputError": "core.errors",
    "ModelInfo": "core.protocol",
    "Perturbation": "core.protocol",
    "Query": "core.protocol",
    "ThemeCaptioner": "models.registry",
    "ThemeExplanation": "core.explanation",
    "analyze": "runs.analyze",
    "create_app": "server.app",
    "judge": "runs.looking",
    "load": "models.registry",
    "load_image": "core.pictures",
    "open_run": "runs.run",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
