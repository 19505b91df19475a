"""The judge's verdict on an explanation, with what its maps add: as it is stored, and as it is overruled."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from captioning import judges
from captioning.core.case import Case
from captioning.core.english.phrases import thing_positions
from captioning.core.example import Example
from captioning.core.explanation import Explanation
from captioning.core.verdict import BY_THE_RESEARCHER, Assessment, Outcome
from captioning.judges import Judge, Verdict, boxes_of, judge_for
from captioning.judges.coverage import as_cut_off
from captioning.judges.picture.judge import joined
from captioning.judges.pointing import change_pointing, points_at
from captioning.runs.faithfulness import has_flat_map
from captioning.runs.notes import Note, own_verdict
from captioning.runs.schema import Result, verdict_json, verdict_of_json
from captioning.runs.store import Store
from captioning.runs.word_checks import causes_of, checks_json, word_checks

_WITH_OUR_SYNONYMS = judge_for()


def verdict_on(explanation: Explanation, example: Example, judge: Judge, look: Verdict | None = None) -> Verdict:
    """`look` is the verdict of the judge by the picture, if it has looked."""
    words, is_pair = explanation.words, len(example.pictures) == 2
    verdict = judge(words, example)
    if explanation.cut_off:
        verdict = as_cut_off(verdict, words, is_pair=is_pair)
    return joined(verdict, look, words, is_pair=is_pair) if look else verdict


def assessed(
    explanation: Explanation, example: Example, judge: Judge = _WITH_OUR_SYNONYMS, stored: Verdict | None = None
) -> Explanation:
    """With all that the judges add to it. A `stored` verdict on its caption stands."""
    words = explanation.words
    verdict = stored or verdict_on(explanation, example, judge)
    has_boxes = len(example.pictures) == 1 and (example.instances or example.mentions)
    assessment = Assessment(
        verdict,
        word_boxes={n: boxes_of(words, n, example) for n in range(len(words))} if has_boxes else {},
        looked=where_it_looked(verdict, explanation, example),
        causes=causes_of(explanation, verdict, example),
        has_flat_map=has_flat_map(explanation),
    )
    return replace(explanation, assessment=assessment)


def with_answers(case: Case, answers: Mapping[str, Explanation], judge: Judge = _WITH_OUR_SYNONYMS) -> Case:
    """The answers take the place of its records, and are judged. A caption that it already held keeps its verdict."""
    stored = {(name, record.caption): record.verdict for name, record in case.records.items()}
    records = {
        name: assessed(answer, case.example, judge, stored.get((name, answer.caption)))
        for name, answer in answers.items()
    }
    return replace(case, records=records)


def judged_result(result: Result, explanation: Explanation, example: Example, judge: Judge) -> Result:
    """With every field that follows from the explanation and the truth."""
    verdict = verdict_on(explanation, example, judge, verdict_of_json(result.look) if result.look else None)
    probabilities = explanation.probabilities if explanation.words else None
    own_confidence = None if probabilities is None else float(probabilities.mean())
    return replace(
        result,
        caption=explanation.caption,
        confidence=result.confidence or own_confidence,  # the first one was taken in full precision
        looked=where_it_looked(verdict, explanation, example),
        flat=has_flat_map(explanation),
        has_map=explanation.grid is not None,
        pointing=pointing_of(explanation, example),
        verdict=verdict_json(verdict),
        warnings="\n".join(explanation.notices),
        checks=checks_json(word_checks(explanation, verdict, example)),
        raw=explanation.raw or "",
        has_prior=explanation.prior is not None,
    )


def judge_stored(store: Store, model: str, numbers: Iterable[int]) -> None:
    """By today's judge, against the truth that the run now holds. Call it inside a transaction."""
    results = [
        judged_result(store.result(model, n), explanation, store.example(n), store.about.judge)
        for n in numbers
        if (explanation := store.record(model, n))
    ]
    for result in results:  # all at the end, as writing may shut out the run's readers
        store.put_result(result)


def final_verdict(result: Result, note: Note) -> Verdict:
    """The one source of a run's verdicts, for page, figure, table, report and Python."""
    return overruled(result.judges_verdict(), own_verdict(note, result.caption))


def overruled(verdict: Verdict, outcome: Outcome | None) -> Verdict:
    """The researcher has the last word. The judge's marks stay only as far as they agree with it."""
    if outcome is None or outcome == verdict.outcome:
        return replace(verdict, is_complete=True) if outcome == "right" else verdict
    reason = f"Overruled: {outcome}. The judge had said {verdict.label}: {verdict.reason}"
    verdict = replace(verdict, source=BY_THE_RESEARCHER, is_complete=outcome == "right")
    if outcome == "wrong":
        return replace(verdict, outcome=outcome, reason=reason, mistakes=(BY_THE_RESEARCHER,))
    marks = tuple(True if mark and outcome == "right" else None for mark in verdict.marks)
    reasons = tuple(why if mark else "" for why, mark in zip(verdict.reasons, marks, strict=True))
    verdict = replace(verdict, mistakes=(), word_mistakes=(), misnamed=(), hallucinated=())
    return replace(verdict, outcome=outcome, reason=reason, marks=marks, reasons=reasons)


def where_it_looked(verdict: Verdict, explanation: Explanation, example: Example) -> str:
    return judges.where_it_looked(
        verdict, explanation.words, example, spatial=explanation.spatial, changed=explanation.changed
    )


def pointing_of(explanation: Explanation, example: Example) -> float | None:
    """The share of the things with a known box on which the caption's own maps peak."""
    if explanation.changed is not None:
        return change_pointing(explanation.changed, example.boxes)
    if explanation.spatial is None or not (example.instances or example.mentions):
        return None
    named = [
        (position, boxes_of(explanation.words, position, example)) for position in thing_positions(explanation.words)
    ]
    hits = [points_at(explanation.spatial[position], boxes) for position, boxes in named if boxes]
    return sum(hits) / len(hits) if hits else None
