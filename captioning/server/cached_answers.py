"""Answers a plain question about an example from stored records, which needs no backbone."""

from dataclasses import replace

from captioning.core.shipped import AUTOMATIC
from captioning.figures.cases import Case
from captioning.server.examples import bundled_examples, stored_answer, stored_models
from captioning.server.questions import named_models
from captioning.server.registry import Registry
from captioning.server.requests import CaseRequest, Subject, WhatIf
from captioning.server.subjects import subject_of


def cached_answer(registry: Registry, request: CaseRequest) -> Case | None:
    """None unless the stored answers are to this very question."""
    example_id = request.subject.example
    suited = stored_models(example_id)
    is_plain = request.subject == Subject(example=example_id) and request.what_if == WhatIf()
    if not (suited and is_plain and example_id in bundled_examples()):
        return None
    names = named_models(request.models or [AUTOMATIC], lambda: suited[0])
    if not set(names) <= set(suited):
        return None

    models = {name: registry.model(name) for name in names}
    if any(request.beam not in (None, model.info.beam) for model in models.values()):
        return None
    records = {name: explanation for name, model in models.items() if (explanation := stored_answer(example_id, model))}
    if len(records) < len(models):
        return None
    accepts = {name: model.info.accepts for name, model in models.items()}
    settings = {
        name: {"weights": model.info.weights_checksum or model.info.fingerprint, "beam": model.info.beam}
        for name, model in models.items()
    }
    return replace(subject_of(registry, request), records=records, accepts=accepts, settings={"models": settings})
