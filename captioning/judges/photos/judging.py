"""Judges a photo's caption against its references and its labelled things."""

from collections.abc import Sequence
from dataclasses import replace

from captioning.core.english import fluency, wordnet
from captioning.core.english.phrases import Parse, parse_references
from captioning.core.english.tagging import Token
from captioning.core.example import Example
from captioning.core.verdict import Chair, Finding, Verdict, right, unsure, verdict_from, wrong
from captioning.data.instances import COCO_CLASSES
from captioning.judges.photos import consensus
from captioning.judges.photos.chair import (
    ObjectMention,
    Synonyms,
    class_of_label,
    classes_of,
    noun_for,
    object_mentions,
)


def judge_photo(caption: Parse, length: int, example: Example, synonyms: Synonyms | None) -> Verdict:
    references = parse_references(example.captions)
    labels = [instance.name for instance in example.instances or ()]
    things = [thing for phrase in caption.shown for thing in phrase.things]
    referenced = {thing.lemma for reference in references for phrase in reference.shown for thing in phrase.things}
    unreferenced = [thing for thing in things if references and not _is_among(thing, referenced, references)]

    mentions = object_mentions(caption, synonyms)
    present = {class_of_label(label, synonyms) for label in labels}
    present |= {name for text in references for mention in object_mentions(text, synonyms) for name in mention.classes}
    if example.unlisted_classes:  # such labels may have names of their own: a "taxi" is a car
        present |= {class_of_label(name, synonyms) for label in labels for name in classes_of(noun_for(label))}
    present.discard("")
    # A word that can also mean a thing outside the 80 classes, such as "glass", counts only where it is true.
    mentions = [mention for mention in mentions if all(mention.classes) or present.intersection(mention.classes)]
    doubted = [mention for mention in mentions if present.isdisjoint(mention.classes)]
    # Only a class that was looked for can be absent. CHAIR counts no other, whether the references name it or not.
    unlisted = {class_of_label(name, synonyms) for name in example.unlisted_classes}
    checked = [mention for mention in mentions if _is_checked(mention, present, unlisted)] if has_chair(example) else []
    absent = [mention for mention in checked if mention in doubted]

    findings = [_support(thing, thing in unreferenced, references, labels) for thing in things]
    findings += [_hallucination(mention, references) for mention in absent]
    if example.instances is None or unlisted:
        findings += consensus.substitutions(caption, references, _beyond_the_labels(unreferenced, checked))
    findings += consensus.genders(caption, references)
    findings += consensus.counts(caption, references, labels)
    findings += consensus.colors(caption, references)
    findings += [*fluency.repeated_things(caption), *fluency.loops(caption), *fluency.broken(caption)]

    verdict = verdict_from(findings, length, _without_mistakes(findings, doubted, references, example))
    return replace(
        verdict,
        hallucinated=tuple(position for mention in absent for position in mention.positions),
        unreferenced=tuple(position for thing in unreferenced for position in thing.positions),
        chair=Chair(_classes(checked, present), _classes(absent, present)) if has_chair(example) else None,
    )


def has_chair(example: Example) -> bool:
    """Whether the photo was labelled for any of COCO's classes."""
    return example.instances is not None and len(example.unlisted_classes) < len(COCO_CLASSES)


def _is_checked(mention: ObjectMention, present: set[str], unlisted: set[str]) -> bool:
    """Whether the labels can say if it is there. To deny a "bike", they must cover motorcycles too."""
    listed = set(mention.classes) - unlisted
    return listed == set(mention.classes) or not listed.isdisjoint(present)


def _beyond_the_labels(things: Sequence[Token], checked: Sequence[ObjectMention]) -> list[Token]:
    positions = {position for mention in checked for position in mention.positions}
    return [thing for thing in things if positions.isdisjoint(thing.positions)]


def _is_among(thing: Token, nouns: set[str], references: Sequence[Parse]) -> bool:
    """A verb or a compound's first word vouches too: "skiing" for skis, and "toilet seat" for a toilet."""
    if any(wordnet.may_be_same(thing.lemma, noun) or consensus.same_class(thing.lemma, noun) for noun in nouns):
        return True
    return any(token.lemma.split()[0] == thing.lemma for reference in references for token in reference.tokens)


def _support(thing: Token, is_unreferenced: bool, references: Sequence[Parse], labels: Sequence[str]) -> Finding:
    if references and not is_unreferenced:
        return right(thing.positions, f"A reference names “{thing.text}”, or something that can be called so.")
    for label in labels:
        if label in classes_of(thing.lemma) or wordnet.is_a(noun_for(label), thing.lemma):
            return right(thing.positions, f"“{label}” is labelled in this photo.")
    return unsure(thing.positions, f"No reference names “{thing.text}”, but it may be there.")


def _hallucination(mention: ObjectMention, references: Sequence[Parse]) -> Finding:
    unnamed = ", and no reference names one" if references else ""
    names = ("pair of scissors" if name == "scissors" else noun_for(name) for name in mention.classes)
    reason = f"No {' or '.join(names)} is labelled in this photo{unnamed}."
    return wrong(mention.positions, "hallucination", reason, misnames=True)


def _without_mistakes(
    findings: Sequence[Finding], doubted: Sequence[ObjectMention], references: Sequence[Parse], example: Example
) -> Finding:
    """A caption is right only if something in it was confirmed, and no object in it is in doubt."""
    if not references and example.instances is None:
        return unsure((), "This photo has no labelled things and no reference in English.")
    if doubted:
        labels = "there are no labels to" if example.instances is None else "the labels do not cover it, so they cannot"
        return unsure((), f"No reference names “{doubted[0].text}”, and {labels} say if it is there.")
    if not any(finding.mark for finding in findings):
        return unsure((), "The caption names nothing that the references or the labels can confirm.")
    return right((), "What the caption names is confirmed, as far as it can be checked, and nothing contradicts it.")


def _classes(mentions: Sequence[ObjectMention], present: set[str]) -> tuple[str, ...]:
    """One class for each mention: the one that is there, if any is."""
    return tuple(next((name for name in m.classes if name in present), m.classes[0]) for m in mentions)
