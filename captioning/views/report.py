"""A single HTML file of cases, whose word hover works offline. It can be published as a static Space."""

import json
from pathlib import Path
from typing import Any

from captioning.analysis.run import Run
from captioning.analysis.slices import Filter
from captioning.core.shipped import title_of
from captioning.views.replies import stored_view
from captioning.views.scales import scales_for_browser

WEB = Path(__file__).parent / "web"
REPORTED_CASES = 40
_PICTURE_SIDE = 480
_PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>Caption Lens report</title><link rel="icon" href="data:,"><style>{css}</style></head>
<body class="lens report">
<script type="application/json" id="data">{data}</script><script>{script}</script></body></html>
"""


def web_text(folder: Path, *names: str) -> str:
    return "\n".join((folder / name).read_text(encoding="utf-8") for name in names)


def standalone_page(content: dict[str, Any]) -> str:
    """The viewer with its scripts, styles and pictures inside. `content` has "cases", and may have a summary."""
    data = json.dumps(content | {"scales": scales_for_browser()}, separators=(",", ":"))
    data = data.replace("<", "\\u003c")  # so that no text can close the script element
    script = web_text(WEB, "dom.js", "overlay.js", "records.js", "report.js")
    return _PAGE.format(css=web_text(WEB, "viewer.css"), data=data, script=script)


def report_html(run: Run, chosen: Filter, most: int) -> bytes:
    """The worst of the cases that `chosen` lets through, under a heading that is true of just those that it does."""
    model = run.slices.model_named(chosen.model)
    names = list(dict.fromkeys([model, *filter(None, [chosen.against]), *run.models]))
    numbers = run.slices.ranked(chosen)[:most].tolist()
    cases = [stored_view(run.case(n, names, chosen.notes), _PICTURE_SIDE) for n in numbers]
    content = {
        "data": run.about.data,
        "model": title_of(model),
        "against": title_of(chosen.against),
        "others": [title_of(name) for name in names if name not in (model, chosen.against)],
        "filter": chosen.in_words(),
        "notices": run.notices(),
        "summary": run.slices.summary(chosen),
        "chairProtocol": run.chair_protocol(),
        "cases": [{**case, "note": chosen.notes.get(case["id"])} for case in cases],
    }
    return standalone_page(content).encode()
