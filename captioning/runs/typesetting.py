"""A table of models and their measures, as LaTeX, Markdown or CSV. Users' text stays text in each."""

import html
import re
from collections.abc import Sequence
from typing import NamedTuple

from captioning.core.errors import InputError
from captioning.runs.intervals import Estimate
from captioning.runs.tables import table_csv

FORMATS = {"latex": ".tex", "markdown": ".md", "csv": ".csv"}


class Measure(NamedTuple):
    name: str  # in a data frame and in the CSV
    key: str  # in a summary
    heading: str
    better: str  # ↑, ↓, or "" for neither


MEASURES = (
    Measure("words", "length", "Words", ""),
    Measure("mistakes", "wrong", "Mistakes (%)", "↓"),
    Measure("CHAIRs", "CHAIRs", "CHAIRs (%)", "↓"),
    Measure("CHAIRi", "CHAIRi", "CHAIRi (%)", "↓"),
    Measure("recall", "recall", "Recall (%)", "↑"),
    Measure("support", "support", "Support (%)", "↑"),
    Measure("CIDEr", "CIDEr", "CIDEr", "↑"),
    Measure("pointing", "pointing", "Pointing (%)", "↑"),
)
Estimates = dict[str, Estimate]  # by a measure's name; only those that are known


class Row(NamedTuple):
    title: str
    cases: int
    estimates: Estimates
    less: str = ""  # in a row of differences, the title of the other model

    @property
    def whole_title(self) -> str:
        return f"{self.title} − {self.less}" if self.less else self.title


_MOST_IN_ONE_COLUMN = 3  # measures; with more, a table spans both columns of a paper
_GREEK = dict(
    zip(
        "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ",
        """alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi chi psi
        omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega""".split(),
        strict=True,
    )
)
_LATEX = {
    **{letter: f"$\\{name}$" for letter, name in (_GREEK | {"≤": "leq", "≥": "geq", "≈": "approx"}).items()},
    **{mark: f"\\{mark}" for mark in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "“": "``", "”": "''"},
    **{"−": "$-$", "↑": r"$\uparrow$", "↓": r"$\downarrow$", "→": r"$\rightarrow$", "×": r"$\times$"},
}
_MARKDOWN_MARKS = re.compile(r"[\\`*_\[\]<>|~$&#]")


def typeset(rows: Sequence[Row], caption: str, methods: str, table_format: str) -> str:
    if table_format not in FORMATS:
        raise InputError(f"A table is written as {', '.join(FORMATS)}, not {table_format!r}.")
    if table_format == "csv":
        records = records_of(rows)
        return table_csv(records[0].keys(), records).decode()
    return (_latex if table_format == "latex" else _markdown)(rows, caption, methods)


def records_of(rows: Sequence[Row]) -> list[dict[str, object]]:
    """For a data frame or a CSV file: each measure with the ends of its interval, and its own n."""
    records = []
    for row in rows:
        record: dict[str, object] = {"model": row.whole_title, "cases": row.cases}
        for name in (measure.name for measure in _used(rows)):
            n, *figures = row.estimates.get(name, (0, None, None, None))
            value, low, high = (figure and round(figure, 2) for figure in figures)
            record |= {name: value, f"{name} low": low, f"{name} high": high, f"{name} n": n}
        records.append(record)
    return records


def _used(rows: Sequence[Row]) -> list[Measure]:
    return [measure for measure in MEASURES if any(measure.name in row.estimates for row in rows)]


def _cell(row: Row, measure: Measure) -> tuple[str, str]:
    """The value, and its interval."""
    if measure.name not in row.estimates:
        return "–", ""
    sign = "+" if row.less else ""
    figures = (round(figure, 1) + 0.0 for figure in row.estimates[measure.name][1:])  # the sum makes 0 of −0
    value, low, high = (f"{figure:{sign if figure else ''}.1f}".replace("-", "−") for figure in figures)
    return value, f"[{low}, {high}]"


def _grid(rows: Sequence[Row]) -> list[list[str]]:
    """The headings, and each row's cells."""
    measures = _used(rows)
    headings = ["Model", "n", *(f"{measure.heading} {measure.better}".strip() for measure in measures)]
    lines = [
        [row.whole_title, str(row.cases), *(" ".join(_cell(row, each)).strip() for each in measures)] for row in rows
    ]
    return [headings, *lines]


def html_table(rows: Sequence[Row]) -> str:
    def line(cells: Sequence[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    headings, *lines = _grid(rows)
    return f"<table>{line(headings, 'th')}{''.join(line(cells, 'td') for cells in lines)}</table>"


def _markdown(rows: Sequence[Row], caption: str, methods: str) -> str:
    def as_text(text: str) -> str:
        return _MARKDOWN_MARKS.sub(r"\\\g<0>", " ".join(text.split()))

    headings, *body = _grid(rows)
    rule = ["---", *["---:"] * (len(headings) - 1)]
    lines = [headings, rule, *([as_text(title), *cells] for title, *cells in body)]
    table = "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
    return f"{as_text(caption)}\n\n{table}\n\n{as_text(methods)}\n"


def _latex(rows: Sequence[Row], caption: str, methods: str) -> str:
    """It needs only booktabs. An interval stands under its value, so that all the measures fit a page's width."""

    def as_text(text: str) -> str:
        return "".join(_LATEX.get(letter, letter) for letter in " ".join(text.split()))

    def line(cells: Sequence[str], end: str = "") -> str:
        return " & ".join(cells) + rf" \\{end}"

    measures = _used(rows)
    body = []
    for before, row in zip([None, *rows], rows, strict=False):
        if not before or before.less != row.less:
            body.append(r"\midrule")
        values, ranges = zip(*(_cell(row, measure) for measure in measures), strict=True) if measures else ((), ())
        body.append(line([as_text(row.title), str(row.cases), *map(as_text, values)], "[-2pt]"))
        small = [f"− {row.less}" if row.less else "", "", *ranges]
        body.append(line([rf"{{\scriptsize {as_text(text)}}}" if text else "" for text in small], "[2pt]"))
    environment = "table*" if len(measures) > _MOST_IN_ONE_COLUMN else "table"
    lines = [
        r"% Needs \usepackage{booktabs}.",
        rf"\begin{{{environment}}}[t]",
        r"\centering\footnotesize\setlength{\tabcolsep}{3pt}",
        rf"\caption{{{as_text(caption)}}}\smallskip",
        rf"\begin{{tabular}}{{lr{'c' * len(measures)}}}",
        r"\toprule",
        line(["Model", "$n$", *(as_text(f"{measure.heading} {measure.better}") for measure in measures)]),
        *body,
        r"\bottomrule",
        r"\end{tabular}",
        rf"\end{{{environment}}}",
        "",
        "% For the methods section:",
        f"% {as_text(methods)}",
    ]
    return "\n".join(lines) + "\n"
