"""A run's summary and its cases, as lines of text."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from captioning.runs.faithfulness import DeletionCurves
    from captioning.runs.summary import Summary

# Every case of these slices is wrong, or every one right, so a share would say nothing.
_COUNTED_ONLY = ("verdict", "mistake", "looked", "cause", "outcome", "source")
_CONTROLS = {"deleted": "deleting as many random cells", "moved": "moving those cells' values elsewhere"}


def summary_lines(summary: "Summary", synonyms: str, rated: "Summary | None" = None) -> Iterator[str]:
    """If the cases were chosen by their verdict, `rated` is the summary without that choice, and gives the rates."""
    yield f"{summary['cases']} of {summary['of']} cases. Brackets hold 95% intervals."
    if summary["not run"]:
        yield f"{summary['not run']} have no result. " + " ".join(summary["errors"])
    if warned := summary["slices"].get("warned"):
        yield f"The model warned of its input in {warned['yes']['cases']} of them: see --where warned=yes."
    if rated:
        yield f"They were chosen by their verdict, so the rates are of the {rated['cases']} that they came from."
    yield from _rate_lines(rated or summary, synonyms)
    yield from _slice_lines(summary, with_shares=not rated)


def _rate_lines(summary: "Summary", synonyms: str) -> Iterator[str]:
    if summary["wrong"].n:
        yield f"With a mistake, % of those judged: {summary['wrong']}. Not judged: {summary['not judged']}"
    if summary["length"]:
        yield f"Words in a caption: {summary['length']}"
    for stretch in summary["positions"]:
        yield f"  Checked words {stretch['first']} to {stretch['last']}, % wrong: {stretch['wrong']}"
    if summary["habit"]:
        yield summary["habit"]["sentence"]
    if summary["too long for CIDEr"]:
        yield "CIDEr is left out, as the captions are far longer than their references."
    if "CHAIRs" in summary:
        yield f"CHAIRs, %: {summary['CHAIRs']}. CHAIRi, %: {summary['CHAIRi']}. {synonyms}"
        if "overruled" in summary["slices"]:
            yield "CHAIR keeps to its definition, so your verdicts do not change it."
    if "recall" in summary:
        yield f"Object recall, %: {summary['recall']}"
    if summary["looked at"]:
        support = f" Support, ×100: {summary['support']}" if summary["support"] else ""
        yield f"The judge looked at the pictures of {summary['looked at']}.{support}"
    if summary["CIDEr"]:
        yield f"CIDEr: {summary['CIDEr']}"
    if summary["pointing"]:
        yield f"The map peaks on the thing, %: {summary['pointing']}"
    if comparison := summary.get("comparison"):
        yield from _comparison_lines(comparison)
    if curves := summary["deletion"]:
        yield from _deletion_lines(curves)


def _slice_lines(summary: "Summary", *, with_shares: bool) -> Iterator[str]:
    for facet, slices in summary["slices"].items():
        yield f"\n{facet}"
        for value, found in slices.items():
            has_share = with_shares and found["wrong"].n and facet not in _COUNTED_ONLY
            yield f"  {value:<26}{found['cases']:>7}" + (f"  wrong, %: {found['wrong']}" if has_share else "")
    if summary["hallucinated"]:
        yield "\nhallucinated"
        yield from (f"  {word:<26}{count:>7}" for word, count in summary["hallucinated"].items())


def _comparison_lines(comparison: Mapping[str, Any]) -> Iterator[str]:
    yield "Fixed {fixed}, broken {broken}, unchanged {unchanged}.".format(**comparison)
    for key, measure in (("right", "captions right"), ("CIDEr", "CIDEr"), ("pointing", "pointing")):
        if comparison[key] and comparison[key].n:
            yield f"Points gained in {measure}: {comparison[key]}"


def _deletion_lines(curves: "DeletionCurves") -> Iterator[str]:
    def listed(probabilities: list[float]) -> str:
        return ", ".join(f"{probability:.2f}" for probability in probabilities)

    counts = ", ".join(map(str, curves["deleted"]))
    over = f"{curves['maps']} maps of {curves['cases']} cases"
    yield f"Probability after deleting the top {counts} cells: {listed(curves['top'])} ({over})"
    yield f"… and after {_CONTROLS[curves['control']]}: {listed(curves['random'])}"


def case_lines(rows: list[dict[str, Any]]) -> Iterator[str]:
    for row in rows:
        findings = [
            row["mistake"] or row["verdict"],
            *(row["causes"] or [row["looked"]]),
            *(f"#{tag}" for tag in row["tags"]),
        ]
        yield f"\n{row['id']}  {', '.join(filter(None, findings))}"
        yield f"  said: {row['excerpt']}"
        yield from (f"  warning: {warning}" for warning in row["warnings"])
        if "compared model" in row:
            yield f"  {row['compared model']}: {row['compared caption']} ({row['compared verdict']})"
            yield from (f"  warning: {warning}" for warning in row["compared warnings"])
        yield from (f"  true: {reference}" for reference in row["references"][:1])
        yield f"  why:  {row['reason']}"
        yield from (f"  note: {line}" for line in row["note"].splitlines())
