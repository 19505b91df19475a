"""A user's own model, named as "package.module:object"."""

import re
from importlib import import_module
from operator import attrgetter

from captioning.core.errors import InputError
from captioning.core.protocol import Model, ModelInfo

_DOTTED = r"[^\W\d]\w*(?:\.[^\W\d]\w*)*"
_CODE = re.compile(f"{_DOTTED}:{_DOTTED}")


def names_code(source: str) -> bool:
    return bool(_CODE.fullmatch(source))


def import_model(source: str) -> Model:
    """An error inside the user's module keeps its traceback, which is what its author needs."""
    module_name, object_name = source.split(":")
    try:
        module = import_module(module_name)
    except ModuleNotFoundError as error:
        if not f"{module_name}.".startswith(f"{error.name}."):  # the module is there, and lacks an import of its own
            raise
        raise InputError(
            f"{source}: there is no module {module_name}. Run the command from the folder that holds it, "
            "or add that folder to PYTHONPATH."
        ) from None
    try:
        found = attrgetter(object_name)(module)
    except AttributeError:
        raise InputError(f"{source}: the module {module_name} has no {object_name}.") from None
    return model_in(found, source)


def model_in(found: object, name: str) -> Model:
    """The object itself, or what it returns if it is a class or a function."""
    if isinstance(found, type) or (callable(found) and not hasattr(found, "run")):
        found = found()
    if not isinstance(found, Model) or not isinstance(found.info, ModelInfo):
        raise InputError(f"{name} is not a model: it needs `info`, a captioning.ModelInfo, and `run(queries)`.")
    return found
