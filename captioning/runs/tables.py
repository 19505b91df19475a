"""A run as a table: the rows of the CSV, of `to_pandas` and of the page's list."""

import csv
import io
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from captioning.core.example import Example
from captioning.core.explanation import Explanation
from captioning.core.prior import habit_of
from captioning.core.tokens import excerpt, with_gaps
from captioning.judges import Verdict
from captioning.runs.case_pictures import is_rendered
from captioning.runs.findings import Finding
from captioning.runs.judging import final_verdict
from captioning.runs.notes import Note
from captioning.runs.schema import Result
from captioning.runs.word_checks import causes_of, checks_in, word_checks

WORD_COLUMNS = [
    *"model case position word verdict mistake reason probability prior habit cause counted".split(),
    "counted habit",
]
FINDING_COLUMNS = ["name", "kind", "sentence", "ids", "n", "rate", "others' rate", "low", "high", "p", "against"]
_OUTCOMES = {True: "right", False: "wrong", None: "not judged"}
_FORMULA_STARTS = tuple("=+-@")


def table_row(example: Example, result: Result, note: Note, other: Result | None = None) -> dict[str, Any]:
    """`other` is the compared model's result."""
    verdict = final_verdict(result, note)
    judges_own = result.judges_verdict().outcome
    words = result.caption.split()
    checks = checks_in(result.checks, result.caption, verdict) if verdict.outcome == "wrong" else []
    row = {
        "id": example.id,
        "model": result.model,
        "caption": result.caption,
        "warnings": result.warnings.splitlines(),
        "references": list(example.captions),
        "raw text": result.raw,
        "words": len(words),
        "verdict": verdict.outcome,
        "mistake": verdict.mistake,
        "flagged words": [word for word, mark in zip(words, verdict.marks, strict=False) if mark is False],
        "excerpt": _excerpt(words, verdict),
        "reason": verdict.all_reasons,
        "source": verdict.source,
        "all checked": verdict.is_complete,
        "cut off": verdict.cut_off,
        "doubt": verdict.doubt,
        "support": verdict.support,
        "judge's verdict": judges_own,
        "tags": note["tags"],
        "note": note["text"],
        "change": example.change,
        "said": verdict.said,
        "shift": example.shift,
        "looked": result.looked if verdict.outcome == judges_own else "",
        "causes": list(dict.fromkeys(check.cause for check in checks if check.cause)),
        "pointing": result.pointing,
        "flat map": bool(result.flat) if result.has_map else None,
        "CIDEr": None if result.cider is None else round(result.cider, 1),
        "confidence": None if result.confidence is None else round(result.confidence, 3),
        # A rendered scene is inside the run, and has no file of its own.
        "pictures": [] if is_rendered(example) else [os.path.normpath(path) for path in example.pictures],
    }
    if other:
        theirs = final_verdict(other, note)
        row["compared model"] = other.model
        row["compared caption"] = other.caption
        row["compared warnings"] = other.warnings.splitlines()
        row["compared verdict"] = theirs.outcome
        row["outcome"] = _outcome(theirs, verdict)
    return row


def shown_words(words: Sequence[str], verdict: Verdict) -> list[int | None]:
    """What a list shows of a caption: of a long one, the sentence that matters most. None stands for a gap."""
    doubts, wrong = verdict.doubts or (None,) * len(words), verdict.wrong_words
    telling = max(range(len(words)), key=lambda n: (n in wrong, doubts[n] or 0), default=0)
    return with_gaps(excerpt(words, [telling]), len(words))


def _excerpt(words: Sequence[str], verdict: Verdict) -> str:
    return " ".join("…" if n is None else words[n] for n in shown_words(words, verdict))


def word_rows(model: str, explanation: Explanation, verdict: Verdict, example: Example) -> Iterator[tuple[object, ...]]:
    """With WORD_COLUMNS."""
    count = len(explanation.words)
    probabilities, prior = explanation.probabilities, explanation.prior
    habits = None if probabilities is None or prior is None else habit_of(probabilities, prior)
    numbers = [[None] * count if values is None else values.tolist() for values in (probabilities, prior, habits)]
    causes = causes_of(explanation, verdict, example)
    counted = {check.position: check.habit for check in word_checks(explanation, verdict, example)}
    for n, word in enumerate(explanation.words):
        mistake = verdict.word_mistakes[n] if verdict.word_mistakes else ""
        judged = _OUTCOMES[verdict.marks[n]], mistake, verdict.reasons[n]
        yield (
            model,
            example.id,
            n,
            word,
            *judged,
            *(values[n] for values in numbers),
            causes[n],
            n in counted,
            counted.get(n),
        )


def finding_row(finding: Finding, ids: Sequence[str]) -> dict[str, Any]:
    """With FINDING_COLUMNS."""
    rate = finding.rate
    values = (
        *(finding.name, finding.kind, finding.sentence, [ids[n] for n in finding.numbers], rate.n),
        *(round(figure, 2) for figure in (rate.value, finding.others.value, rate.low, rate.high)),
        *(finding.chance, finding.against),
    )
    return dict(zip(FINDING_COLUMNS, values, strict=True))


def _outcome(theirs: Verdict, ours: Verdict) -> str:
    if "not judged" in (theirs.outcome, ours.outcome) or theirs.was_looked_at != ours.was_looked_at:
        return ""
    if theirs.outcome == ours.outcome:
        return "unchanged"
    return "fixed" if ours.outcome == "right" else "broken"


def table_csv(columns: Iterable[str], rows: Iterable[dict[str, Any]], *, with_folders: bool = True) -> bytes:
    """With a byte-order mark, without which Excel misreads UTF-8. A visitor is not told the server's folders."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(columns)
    for row in rows:
        if not with_folders:
            row = row | {"pictures": [Path(path).name for path in row["pictures"]]}
        writer.writerow(map(_as_text, row.values()))
    return text.getvalue().encode("utf-8-sig", "replace")


def _as_text(value: object) -> object:
    """A spreadsheet would run a cell that starts like a formula."""
    if isinstance(value, list):
        value = " | ".join(value)
    if isinstance(value, str) and (value.lstrip().startswith(_FORMULA_STARTS) or value.startswith(("\t", "\r"))):
        return f"'{value}"
    return value
