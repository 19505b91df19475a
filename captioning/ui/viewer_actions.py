"""What the viewer can ask about one photo or pair. Each action takes a request and returns JSON."""

import base64
from dataclasses import asdict, replace
from typing import Any

from captioning.analysis.cases import Case, title_of, view_of
from captioning.analysis.deletion import deletion_curves
from captioning.analysis.exports import arrays_npz
from captioning.analysis.slices import curve_summary
from captioning.core.limits import MAX_BEAM, MAX_DRAWS, MAX_NOTE_CHARACTERS, MAX_UPLOAD_BYTES, MAX_UPLOAD_FILES
from captioning.models.mvam.captioner import ChangeCaptioner, ChangeExplanation
from captioning.models.mvam.draws import DRAWS, count_flips
from captioning.models.mvam.perturbation import Perturbation
from captioning.ui.questions import Question, Request
from captioning.ui.registry import Library
from captioning.ui.uploads import uploaded
from captioning.views.cases import draw_cases
from captioning.views.report import case_view, picture_url
from captioning.views.scales import scales_for_browser
from captioning.views.sheet import Style

Reply = dict[str, Any]
PICTURE_SIDE = 800


def setup(library: Library, request: Request) -> Reply:
    examples = [
        {
            "id": key,
            "title": piece.title,
            "credit": piece.credit,
            "thumbnail": picture_url(piece.example.pictures[-1], 96),
        }
        for key, piece in library.showpieces.items()
        if len(piece.example.pictures) == request.get("pictures")
    ]
    return {
        "scales": scales_for_browser(),
        "examples": examples,
        "models": [
            {"name": name, "title": title_of(name), "pairs": kind == "mvam"} for name, kind in library.kinds.items()
        ],
        "runs": list(library.runs),
        "public": library.public,
        "limits": {
            "bytes": MAX_UPLOAD_BYTES,
            "files": MAX_UPLOAD_FILES,
            "draws": MAX_DRAWS,
            "beam": MAX_BEAM,
            "note": MAX_NOTE_CHARACTERS,
        },
    }


def preview(library: Library, request: Request) -> Reply:
    return {"thumbnail": picture_url(uploaded(request["upload"]), 96)}


def explain(library: Library, request: Request) -> Reply:
    return case_view(Question(library, request).answered(), PICTURE_SIDE if request.get("pictures") else None)


def noise(library: Library, request: Request) -> Reply:
    """For each model: one perturbed record, and how many of the draws from that seed on flip its caption."""
    question, records = Question(library, request), []
    for name, model in question.models.items():
        assert isinstance(model, ChangeCaptioner)
        query = replace(question.change_query(model), perturb=_perturbation(request))
        seen, flips = count_flips(model, query, request["noise"].get("draws", DRAWS))
        records.append(view_of(name, seen, question.case.example) | {"flips": flips})
    return {"records": records}


def doubt(library: Library, request: Request) -> Reply:
    question = Question(library, request)
    curves = {
        title_of(name): curve_summary(deletion_curves(question.models[name], question.case.pictures, seen))
        for name, seen in question.answered().records.items()
    }
    return {"curves": curves}


def figure(library: Library, request: Request) -> Reply:
    question, view = Question(library, request), request.get("view", "changed")
    case, unperturbed = question.answered(), {}
    if view in ("perturbed", "difference"):
        perturbation = _perturbation(request)
        case.settings["perturb"] = asdict(perturbation)
        for name, model in question.models.items():
            seen = case.records[name]
            assert isinstance(model, ChangeCaptioner) and isinstance(seen, ChangeExplanation)
            unperturbed[name] = seen.changed
            case.records[name] = model._answer([replace(question.change_query(model), perturb=perturbation)])[0]
    return exported([case], request, unperturbed)


def exported(cases: list[Case], request: Request, unperturbed: dict[str, Any] | None = None) -> Reply:
    if request["format"] == "npz":
        return download("arrays.npz", arrays_npz(cases))
    look = request.get("look", {})
    style = Style(
        min(max(float(look.get("opacity", Style.opacity)), 0), 1),
        bool(look.get("smooth", True)),
        bool(look.get("boxes")),
    )
    content = draw_cases(cases, request["format"], style, request.get("view", "changed"), unperturbed)
    return download(f"figure.{request['format']}", content)


def download(name: str, content: bytes) -> Reply:
    """Inside the reply: a file in Gradio's cache would be open to anyone with its address."""
    return {"name": f"caption-lens-{name}", "base64": base64.b64encode(content).decode()}


def things(library: Library, request: Request) -> Reply:
    from captioning.analysis.playground import things_in  # numba is slow to import

    return {"things": things_in(int(request["seed"]))}


def sweep(library: Library, request: Request) -> Reply:
    from captioning.analysis import playground

    model = library.model(request["model"], "mvam")
    assert isinstance(model, ChangeCaptioner)
    return {"points": playground.sweep(model, playground.Order(**request["scene"]))}


def _perturbation(request: Request) -> Perturbation:
    return Perturbation(*(request["noise"][name] for name in ("gamma", "c", "seed")))


ACTIONS = (setup, preview, explain, noise, doubt, figure, things, sweep)
