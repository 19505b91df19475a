"""What the page can ask about one photo or pair."""

import base64
from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from captioning.core.errors import InputError
from captioning.core.pictures import Picture
from captioning.core.protocol import Query
from captioning.core.shipped import title_of
from captioning.figures import draw_cases
from captioning.figures.arrays import arrays_npz
from captioning.figures.cases import Case
from captioning.figures.options import FigureOptions
from captioning.figures.tiles import words_with_maps
from captioning.figures.views.answers import PictureView, case_view, picture_view, record_view
from captioning.models.backbones.backbone import StillLoading
from captioning.runs.deletion import can_delete, curve_summary, deletion_curves
from captioning.runs.flips import count_flips
from captioning.runs.summary import DeletionCurves
from captioning.server.cached_answers import cached_answer
from captioning.server.case_replies import Download, Explained, MapTest, NamedMaps, NoiseReply, Noisy
from captioning.server.questions import Question
from captioning.server.registry import Registry
from captioning.server.requests import CaseRequest, FigureRequest, NamedMapsRequest, UploadRequest
from captioning.server.uploads import uploaded

PICTURE_SIDE = 800


def preview(registry: Registry, request: UploadRequest) -> PictureView:
    return picture_view(Picture.of(uploaded(request.upload)), PICTURE_SIDE)


def explain(registry: Registry, request: CaseRequest) -> Explained:
    side = PICTURE_SIDE if request.pictures else None
    try:
        question = Question(registry, request)
        return Explained(**case_view(question.answered(), side), switched=question.switched(), isCached=False)
    except (StillLoading, InputError):  # a backbone is on its way, or could not be downloaded
        if stand_in := cached_answer(registry, request):
            return Explained(**case_view(stand_in, side), switched={}, isCached=True)
        raise


def noise(registry: Registry, request: CaseRequest) -> NoiseReply:
    """For each model that takes noise: one perturbed record, and how many draws change its caption."""
    question = Question(registry, request)
    perturbation = request.noise.perturbation()
    records: list[Noisy | None] = []
    for name in question.names:
        if not question.accepts(name, *question.needs(perturbation)):
            records.append(None)
            continue
        query = question.query(name, perturbation)
        flips = count_flips(question.model(name), query, request.noise.draws)
        case = replace(question.case, records={name: question.described(flips.first, query)})
        noisy = Noisy(
            record=record_view(case, name),
            draws=request.noise.draws,
            flips=flips.meaning,
            rewordings=flips.wording,
        )
        records.append(noisy)
    return NoiseReply(records=records)


def deletion_test(registry: Registry, request: CaseRequest) -> MapTest:
    question = Question(registry, request)
    curves: dict[str, DeletionCurves | str] = {}
    for name, explanation in question.answered().records.items():
        if question.accepts(name, "caption") and can_delete(model := question.model(name), explanation):
            # A model that could not take the what-if gave its own answer, which is then the one to test.
            query = question.query(name) if explanation.edits else Query(question.case.pictures)
            found = cast(DeletionCurves | None, curve_summary([deletion_curves(model, query, explanation)]))
            curves[title_of(name)] = found or "the caption names nothing, so there is no map to test."
        else:
            curves[title_of(name)] = "it cannot be asked again with cells deleted, so its map cannot be tested."
    return MapTest(curves=curves)


def named_maps(registry: Registry, request: NamedMapsRequest) -> NamedMaps:
    question = Question(registry, request)
    name = request.model
    if name not in question.names:
        raise InputError(f"{name[:40]!r} is not among the models that are shown.")
    query = question.query(name) if question.accepts(name, *question.needs()) else Query(question.case.pictures)
    records = {}
    for method in request.names:
        (explanation,) = question.model(name).run([replace(query, map=method)])
        records[method] = record_view(replace(question.case, records={name: explanation}), name)
    return NamedMaps(records=records)


def figure(registry: Registry, request: FigureRequest) -> Download:
    is_noisy = request.look.view in ("perturbed", "difference")
    if request.is_cached and not is_noisy and (stand_in := cached_answer(registry, request)):
        return exported([stand_in], request.format, request.look)
    case = Question(registry, request).answered(request.noise.perturbation() if is_noisy else None)
    return exported([case], request.format, request.look)


def exported(cases: Sequence[Case], file_format: str, options: FigureOptions) -> Download:
    if file_format == "npz":
        return download("arrays.npz", arrays_npz(cases))
    if isinstance(options.words, tuple) and options.words:
        # The page keeps the typed words from photo to photo, so a caption may well lack them.
        options = options.model_copy(update={"words": words_with_maps(cases, options.words) or None})
    return download(f"figure.{file_format}", draw_cases(cases, file_format, options))


def download(name: str, content: bytes) -> Download:
    """Inside the reply: a file in Gradio's cache would be open to anyone with its address."""
    return Download(name=f"caption-lens-{name}", base64=base64.b64encode(content).decode())
