"""A single HTML file of cases, whose word hover works offline. It can be published as a static Space."""

import base64
import io
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from captioning.analysis.cases import Case, preview, stored_case, title_of, true_boxes, view_of
from captioning.analysis.notes import Notes
from captioning.analysis.slices import Filter, Run
from captioning.analysis.verdicts import judge_caption
from captioning.core.errors import InputError
from captioning.core.images import PictureSource
from captioning.views.scales import scales_for_browser

WEB = Path(__file__).parent / "web"
REPORTED_CASES = 40
_PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>Caption Lens report</title><link rel="icon" href="data:,"><style>{css}</style></head>
<body class="lens report">
<script type="application/json" id="data">{data}</script><script>{script}</script></body></html>
"""


def web_text(folder: Path, *names: str) -> str:
    return "\n".join((folder / name).read_text(encoding="utf-8") for name in names)


def picture_url(source: PictureSource, side: int) -> str:
    """Our own decoding of it: browsers show neither HEIC nor TIFF."""
    buffer = io.BytesIO()
    preview(source, side).save(buffer, "JPEG", quality=88)
    return "data:image/jpeg;base64," + base64.b64encode(buffer.getvalue()).decode()


def case_view(case: Case, side: int | None) -> dict[str, Any]:
    """All that the viewer's scripts need. Without `side`, the pictures are left out."""
    example = case.example
    view = {
        "id": example.id,
        "references": example.captions,
        "change": example.change,
        "boxes": true_boxes(example),
        "records": [view_of(name, seen, example) for name, seen in case.records.items()],
        "others": [
            {"title": title_of(name), "words": text.split(), "marks": judge_caption(text.split(), example).marks}
            for name, text in case.others.items()
            if text
        ],
    }
    return view | ({"pictures": [picture_url(source, side) for source in case.pictures]} if side else {})


def stored_view(case: Case, side: int) -> dict[str, Any]:
    """A stored case still opens when its pictures are gone."""
    try:
        return case_view(case, side)
    except InputError as error:
        return case_view(case, None) | {"pictures": [""] * len(case.pictures), "problem": str(error)}


def report_html(run: Run, chosen: Filter, numbers: Sequence[int], notes: Notes) -> bytes:
    cases = [stored_view(stored_case(run.store, int(n)), 480) for n in numbers]
    content = {
        "data": run.store.about["data"],
        "model": title_of(chosen.model or run.models[0]),
        "filter": [*map(": ".join, chosen.facets), *([f"word: {chosen.word}"] if chosen.word else [])],
        "summary": run.summary(chosen),
        "scales": scales_for_browser(),
        "cases": [case | {"note": notes.get(case["id"])} for case in cases],
    }
    data = json.dumps(content, separators=(",", ":")).replace("<", "\\u003c")  # no text can close the script element
    script = web_text(WEB, "dom.js", "overlay.js", "records.js", "report.js")
    return _PAGE.format(css=web_text(WEB, "viewer.css"), data=data, script=script).encode()
