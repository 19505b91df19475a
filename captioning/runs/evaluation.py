"""Scores a model on a split, in per cent: the summary that its run would have, the caption metrics, and controls."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np
from tqdm import tqdm

from captioning.core.captioner import Captioner
from captioning.core.english.lexicon import lemma
from captioning.core.english.phrases import content_positions, thing_positions
from captioning.core.errors import InputError
from captioning.core.example import Example
from captioning.core.explanation import Explanation
from captioning.core.grid import grid_of
from captioning.core.protocol import Query
from captioning.core.scenes import IN_PLACE, PAIR_CHANGES, REVERSED
from captioning.core.tokens import DANGLING, tokenize
from captioning.data.instances import COCO_CLASSES
from captioning.data.predictions import Predictions
from captioning.data.scenes.claims import has_true_relation
from captioning.data.scenes.language import full_name, has_twin
from captioning.data.trained_on import overlap_notice
from captioning.judges import Verdict, judge_for, pointing, reported_kind
from captioning.judges.chair import Synonyms, chair_protocol, unchecked_protocol
from captioning.judges.metrics import DEFAULT_METRICS, Scores, score_captions
from captioning.judges.pointing import centre_map, points_at
from captioning.runs import faithfulness
from captioning.runs.columns import CaseFacts, Columns, is_far_longer, usual_length
from captioning.runs.faithfulness import deletion_curves
from captioning.runs.inference import ask_all, explain_examples, query_about
from captioning.runs.judging import judged_result
from captioning.runs.schema import Result
from captioning.runs.summary import summarize

OWN_SCENES = "Scores on our own scenes and pairs are not comparable with any paper's."
Outcomes = Iterator[tuple[str, float]]  # a measure's name, and one case's result from 0 to 1
SAMPLED = 300  # the first cases of a split; each control costs several explanations
_DELETED = 10  # cells
_PEOPLE_AND_CARS = ("person", "man", "woman", "child", "car")


def evaluate(
    model: Captioner,
    examples: Sequence[Example],
    *,
    beam: int | None = None,
    metrics: Collection[str] = DEFAULT_METRICS,
    thorough: bool = True,
    progress: bool = False,
    synonyms: Synonyms | None = None,
) -> tuple[Scores, list[str]]:
    """The scores, and the captions that earned them. `thorough` adds the controls, and pointing for photos."""
    outcomes = defaultdict(list)
    results: list[Result] = []
    judge = judge_for(synonyms)
    shifts = [example.shift for example in examples if example.shift is not None]
    large_shift = float(np.quantile(shifts, 0.75)) if shifts else 0.0
    has_changes_in_place = any(example.change == "altered" for example in examples)
    concept_of = {word: concept for concept, words in model.info.concepts.items() for word in words}
    shown = tqdm(examples, "Scoring", unit="case", disable=not progress)
    for example, explanation in zip(shown, explain_examples(model, examples, beam), strict=True):
        results.append(judged_result(Result(model.name, len(results)), explanation, example, judge))
        outcomes["warned"].append(float(bool(explanation.notices)))
        verdict = results[-1].judges_verdict()
        if len(example.pictures) == 2:
            found = _change_outcomes(explanation, verdict, example, large_shift)
        else:
            found = _photo_outcomes(explanation, verdict, example, concept_of)
        for name, value in found:
            outcomes[name].append(value)
        if has_changes_in_place and example.change:
            group = "in place" if example.change in IN_PLACE else "not in place"
            outcomes[f"type right ({group})"].append(bool(verdict.type_right))
    for name, value in controls(model, examples, beam) if thorough else ():
        outcomes[name].append(value)

    captions = [result.caption for result in results]
    scores = score_against(captions, examples, metrics)
    # For a photo, plain "pointing" is the control that forces the references.
    is_of_pairs = len(examples[0].pictures) == 2
    _add_summary(scores, results, examples, synonyms, "pointing" if is_of_pairs else "pointing (own caption)")
    for name, values in sorted(outcomes.items()):
        scores.values[name], scores.counts[name] = 100 * float(np.mean(values)), len(values)
    scores.values |= {"distinct captions": 100 * len(set(captions)) / len(captions), "cases": len(captions)}
    if model.info.concepts and "CHAIRs" in scores.values:
        scores.values["COCO classes with a concept"] = sum(name in model.info.concepts for name in COCO_CLASSES)
    if "pointing" in scores.values:
        scores.protocol.append(pointing.PROTOCOL)
    if "pointing (own caption)" in scores.values:
        scores.protocol.append(pointing.OWN_CAPTION_PROTOCOL)
    if "deletion drop (ten top cells)" in outcomes:
        scores.protocol.append(f"{faithfulness.PROTOCOL} This and the other controls use the first {SAMPLED} cases.")
    if thorough and (notice := overlap_notice(model.name, model.info.trained_on, examples)):
        scores.protocol.append(f"Warning: {notice}")
    if shifts:
        scores.protocol.append(OWN_SCENES)
    return scores, captions


def score_against(captions: Sequence[str], examples: Sequence[Example], metrics: Collection[str]) -> Scores:
    scored = [(caption, example) for caption, example in zip(captions, examples, strict=True) if example.captions]
    if not scored:
        return Scores(skipped=dict.fromkeys(metrics, "the data has no reference captions"))
    groups = {kind: [n for n, (_, example) in enumerate(scored) if example.change == kind] for kind in PAIR_CHANGES}
    scores = score_captions(
        [caption for caption, _ in scored],
        [example.captions for _, example in scored],
        metrics=metrics,
        groups={kind: group for kind, group in groups.items() if group},
    )
    references = (reference for _, example in scored for reference in example.captions)
    if is_far_longer((caption for caption, _ in scored), usual_length(references)):
        scores.cautions.append(
            "The captions are far longer than their references, so CIDEr and BLEU are low whatever they say. "
            "Go by the mistakes and the recall."
        )
    if len(scored) < len(examples):
        scores.protocol.append(
            f"The caption metrics are on the {len(scored)} of {len(examples)} cases with references."
        )
    return scores


def add_verdicts_on_predictions(
    scores: Scores, predictions: Predictions, examples: Mapping[str, Example], synonyms: Synonyms | None
) -> None:
    """`examples` are by image id. A map that cannot be used costs pointing and no other measure."""
    judge = judge_for(synonyms)

    def results_with(explanation_of: Callable[[str, Example], Explanation]) -> list[Result]:
        cases = enumerate(examples.items())
        return [
            judged_result(Result("", n), explanation_of(key, example), example, judge) for n, (key, example) in cases
        ]

    try:
        predictions.require_upright_maps(examples)
        results = results_with(lambda key, example: predictions.explanation(key, "", len(example.pictures)))
    except InputError as error:
        scores.skipped["pointing"] = str(error)
        results = results_with(lambda key, _: Explanation("", tuple(predictions.captions[key].split())))
    _add_summary(scores, results, list(examples.values()), synonyms, "pointing")
    if "pointing" in scores.values:
        scores.protocol.append(pointing.OWN_CAPTION_PROTOCOL)
    elif predictions.has_maps:
        scores.skipped.setdefault("pointing", "the references have no box for anything that a caption names")


def _add_summary(
    scores: Scores,
    results: Sequence[Result],
    examples: Sequence[Example],
    synonyms: Synonyms | None,
    pointing_name: str,
) -> None:
    columns = Columns(results, CaseFacts.of(examples))
    summary = summarize(columns, np.arange(len(results)), columns.slices)
    scores.values["not judged"] = 100 * summary["not judged"] / len(results)
    scores.counts["not judged"] = len(results)
    estimates = {
        "with a mistake": summary["wrong"],
        "CHAIRs": summary.get("CHAIRs"),
        "CHAIRi": summary.get("CHAIRi"),
        "object recall": summary.get("recall"),
        pointing_name: summary["pointing"],
    }
    for name, estimate in estimates.items():
        if estimate and estimate.n:
            scores.values[name], scores.counts[name] = estimate.value, estimate.n
    if "CHAIRs" in summary:
        scores.protocol.append(chair_protocol(synonyms.name if synonyms else ""))
        scores.protocol += unchecked_protocol(examples)


def _change_outcomes(explanation: Explanation, verdict: Verdict, example: Example, large_shift: float) -> Outcomes:
    """These pick checkpoints, so a caption that is vague or not judged does not count as right."""
    if example.change:
        right = bool(verdict.type_right)
        yield "type right", right
        yield f"type right ({example.change})", right
        if example.shift is not None and example.shift >= large_shift:
            yield "type right (largest shifts)", right
    if example.truth or example.thing:
        yield "caption right", verdict.outcome == "right" and verdict.named is not False
    if example.truth and has_twin(example.truth):
        yield "caption right (twins)", verdict.outcome == "right"
    if example.thing:
        yield "thing named", bool(verdict.named)
        group = "people and cars" if example.thing in _PEOPLE_AND_CARS else "other things"
        yield f"thing named ({group})", bool(verdict.named)
    share = pointing.share_on_the_change(explanation.changed, example.boxes)
    if explanation.changed is None or share is None:
        return
    centres = np.stack([pointing.centre_map(grid_of(explanation.changed))] * 2)
    yield "pointing (centre cell)", pointing.change_pointing(centres, example.boxes) or 0
    yield "map on the thing", share


def _photo_outcomes(
    explanation: Explanation, verdict: Verdict, example: Example, concept_of: Mapping[str, str]
) -> Outcomes:
    yield "garbled", is_garbled(explanation.words) or explanation.cut_off
    yield "with a content word twice", has_a_content_word_twice(explanation.words)
    if explanation.concepts is not None and explanation.concept_names:
        for own, attention in zip(own_concepts(explanation.words, concept_of), explanation.concepts, strict=True):
            if own:
                yield "own theme dominates", explanation.concept_names[attention.argmax()] == own
    if example.captions:
        yield "with a repeat", "repeat" in verdict.mistakes
        yield "captions with a thing in no reference", bool(verdict.unreferenced)
        yield from (
            ("things in no reference", noun in verdict.unreferenced) for noun in thing_positions(explanation.words)
        )


def own_concepts(words: Sequence[str], concept_of: Mapping[str, str]) -> list[str]:
    """Each word's concept, or "". Both words of a name like "hot dog" have that name's."""
    own = [concept_of.get(word, "") for word in words]
    for position, pair in enumerate(pairwise(words)):
        if concept := concept_of.get(" ".join(pair)):
            own[position] = own[position + 1] = concept
    return own


def has_a_content_word_twice(words: Sequence[str]) -> bool:
    """In any form, and whether or not that is a mistake: "a tennis player on a tennis court" counts."""
    lemmas = [lemma(words[position]) for position in content_positions(words)]
    return len(set(lemmas)) < len(lemmas)


def is_garbled(words: Sequence[str]) -> bool:
    """Whether a caption ends mid-phrase or says three words in a row twice: what tidy decoding forbids."""
    triples = list(zip(words, words[1:], words[2:], strict=False))
    return not words or words[-1] in DANGLING or len(set(triples)) < len(triples)


def controls(model: Captioner, examples: Sequence[Example], beam: int | None) -> Outcomes:
    sample = examples[:SAMPLED]
    checks: list[tuple[str, Query, str]] = []
    for n, (example, explanation) in enumerate(zip(sample, explain_examples(model, sample, beam), strict=True)):
        query = query_about(example.pictures)
        for top, random in deletion_curves(model, query, explanation, seed=n, counts=(0, _DELETED)).probabilities:
            yield "deletion drop (ten top cells)", top[0] - top[1]
            yield "deletion drop (ten random cells)", random[0] - random[1]
        if len(example.pictures) == 2:
            checks += _pair_checks(model, example, explanation)

    answers = ask_all(model, (query for _, query, _ in checks))
    for (name, _, right_kind), explanation in zip(checks, answers, strict=True):
        yield name, reported_kind(explanation.words) == right_kind
    if model.accepts("caption"):
        yield from _phrase_pointing(model, examples)
    if model.accepts("prefix"):
        yield from _forced_relations(model, examples)


def _pair_checks(model: Captioner, example: Example, explanation: Explanation) -> Iterator[tuple[str, Query, str]]:
    """Each with its name, and the kind of change that a right answer reports."""
    before, after = example.pictures
    if model.accepts("changed") and explanation.changed is not None:
        yield "emptied map: no change", query_about([before, after], changed=np.zeros_like(explanation.changed)), "none"
    yield "one picture twice: no change", query_about([after, after]), "none"
    if example.change in REVERSED:
        yield "swapped add or drop reversed", query_about([after, before]), REVERSED[example.change]


def _forced_relations(model: Captioner, examples: Sequence[Example]) -> Outcomes:
    """For every change in our own scenes, with the thing's full name and "that is" forced."""
    queries, changes = [], []
    for example in examples:
        if example.truth and (thing := example.truth.subject[0]):
            queries.append(query_about(example.pictures, prefix=(*full_name(thing), "that", "is")))
            changes.append(example.truth)
    for change, explanation in zip(changes, ask_all(model, queries), strict=True):
        yield "forced relation true", has_true_relation(explanation.words, change)


def _phrase_pointing(model: Captioner, examples: Sequence[Example]) -> Outcomes:
    """With each reference forced whose phrases have boxes."""
    cases = [
        (example, caption)
        for example in examples
        for caption in dict.fromkeys(mention.caption for mention in example.mentions)
    ]
    queries = (query_about(example.pictures, caption=tuple(tokenize(caption))) for example, caption in cases)
    for (example, caption), explanation in zip(cases, ask_all(model, queries), strict=True):
        for mention in example.mentions:
            if (
                explanation.spatial is not None
                and mention.caption == caption
                and mention.stop <= len(explanation.words)
            ):
                yield "pointing", points_at(explanation.spatial[mention.stop - 1], mention.boxes)
                yield "pointing (centre cell)", points_at(centre_map(grid_of(explanation.spatial)), mention.boxes)
