"""Finds the pictures, and the truth about them, that a request's subject names."""

from random import Random

from captioning.core.errors import InputError
from captioning.core.pictures import Picture
from captioning.data.example import Example
from captioning.data.scenes.language import describe
from captioning.data.scenes.world import REVERSED, Change
from captioning.figures.cases import Case
from captioning.server.examples import bundled_examples
from captioning.server.registry import Registry
from captioning.server.requests import CaseRequest
from captioning.server.uploads import uploaded


def subject_of(registry: Registry, request: CaseRequest) -> Case:
    """Only a run's case comes with records."""
    subject = request.subject
    if subject.run is not None:
        run = registry.run(subject.run)
        names = [name for name in request.models if name in run.models]
        return run.case(run.slices.number_of(subject.case), names, registry.notes(run, request.notes))

    if subject.uploads is not None:
        if len(subject.uploads) not in (1, 2):
            raise InputError("Give one photo, or a before and an after picture.")
        case = Case.of([Picture.of(uploaded(path)) for path in subject.uploads])
    elif subject.scene is not None:
        from captioning.runs.playground import SceneSpec, build  # numba is slow to import

        case = build(SceneSpec(**subject.scene.model_dump()))
    elif subject.example in bundled_examples():
        example = bundled_examples()[subject.example].example
        case = Case(example, tuple(map(Picture.of, example.pictures)))
    else:
        raise InputError(f"There is no example {subject.example[:40]!r}.")
    return Case(_swapped(case.example), case.pictures[::-1]) if subject.swapped else case


def _swapped(example: Example) -> Example:
    pictures = example.pictures[::-1]
    if not (truth := example.truth):
        return Example(example.id, pictures)
    kind = REVERSED.get(truth.kind, truth.kind)
    truth = Change(kind, truth.after, truth.before, truth.camera_after, truth.camera_before)
    captions = tuple(describe(truth, Random(0), 1))
    return Example(example.id, pictures, captions, change=kind, boxes=truth.boxes(), truth=truth)
