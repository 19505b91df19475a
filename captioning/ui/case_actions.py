"""What the page can ask about one photo or pair. Each action takes a request and returns JSON."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from captioning.analysis.arrays import arrays_npz
from captioning.analysis.cases import Case
from captioning.analysis.deletion import can_delete, curve_summary, deletion_curves
from captioning.analysis.flips import count_flips
from captioning.core.limits import MAX_BEAM, MAX_DRAWS, MAX_NOTE_CHARACTERS, MAX_UPLOAD_BYTES, MAX_UPLOAD_FILES
from captioning.core.pictures import Picture
from captioning.core.protocol import Query
from captioning.core.shipped import title_of
from captioning.ui.questions import Question
from captioning.ui.registry import Registry
from captioning.ui.uploads import uploaded
from captioning.views.figure_options import FigureOptions
from captioning.views.figures import draw_cases
from captioning.views.replies import case_view, picture_url, record_view
from captioning.views.requests import (
    CaseRequest,
    FigureRequest,
    SetupRequest,
    UploadRequest,
)
from captioning.views.scales import scales_for_browser

Reply = Mapping[str, Any]
PICTURE_SIDE = 800
_THUMBNAIL_SIDE = 96


def setup(registry: Registry, request: SetupRequest) -> Reply:
    examples = [
        {
            "id": key,
            "title": credited.title,
            "credit": credited.credit,
            "thumbnail": picture_url(Picture.of(credited.example.pictures[-1]), _THUMBNAIL_SIDE),
        }
        for key, credited in registry.examples.items()
        if len(credited.example.pictures) == request.pictures
    ]
    models = [
        {"name": name, "title": title_of(name), "pairs": pictures == 2}
        for name, pictures in registry.pictures_of.items()
    ]
    return {
        "scales": scales_for_browser(),
        "examples": examples,
        "models": models,
        "runs": list(registry.runs),
        "public": registry.public,
        "limits": {
            "bytes": MAX_UPLOAD_BYTES,
            "files": MAX_UPLOAD_FILES,
            "draws": MAX_DRAWS,
            "beam": MAX_BEAM,
            "note": MAX_NOTE_CHARACTERS,
        },
    }


def preview(registry: Registry, request: UploadRequest) -> Reply:
    return {"thumbnail": picture_url(Picture.of(uploaded(request.upload)), _THUMBNAIL_SIDE)}


def explain(registry: Registry, request: CaseRequest) -> Reply:
    return case_view(Question(registry, request).answered(), PICTURE_SIDE if request.pictures else None)


def noise(registry: Registry, request: CaseRequest) -> Reply:
    """For each model that takes noise: one perturbed record, and how many draws change its caption."""
    question = Question(registry, request)
    perturbation = request.noise.perturbation()
    records: list[Reply | None] = []
    for name in question.names:
        if not question.accepts(name, *question.needs(perturbation)):
            records.append(None)
            continue
        query = question.query(name, perturbation)
        flips = count_flips(question.model(name), query, request.noise.draws)
        case = replace(question.case, records={name: question.described(flips.first, query)})
        records.append({**record_view(case, name), "flips": flips.meaning, "rewordings": flips.wording})
    return {"records": records}


def deletion_test(registry: Registry, request: CaseRequest) -> Reply:
    """For each model its curves, or why it has none."""
    question = Question(registry, request)
    curves: dict[str, Reply | str] = {}
    for name, seen in question.answered().records.items():
        if question.accepts(name, "caption") and can_delete(model := question.model(name), seen):
            # A model that could not take the what-if gave its own answer, which is then the one to test.
            query = question.query(name) if seen.edits else Query(question.case.pictures)
            found = curve_summary([deletion_curves(model, query, seen)])
            curves[title_of(name)] = found or "the caption names nothing, so there is no map to test."
        else:
            curves[title_of(name)] = "it cannot be asked again with cells deleted, so its map cannot be tested."
    return {"curves": curves}


def figure(registry: Registry, request: FigureRequest) -> Reply:
    is_noisy = request.look.view in ("perturbed", "difference")
    case = Question(registry, request).answered(request.noise.perturbation() if is_noisy else None)
    return exported([case], request.format, request.look)


def exported(cases: Sequence[Case], file_format: str, options: FigureOptions) -> Reply:
    if file_format == "npz":
        return download("arrays.npz", arrays_npz(cases))
    return download(f"figure.{file_format}", draw_cases(cases, file_format, options))


def download(name: str, content: bytes) -> Reply:
    """Inside the reply: a file in Gradio's cache would be open to anyone with its address."""
    return {"name": f"caption-lens-{name}", "base64": base64.b64encode(content).decode()}
