"""Judges a photo's caption against its references and its labelled things."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from captioning.core.english import fluency, wordnet
from captioning.core.english.attributes import GENDER_OF_PRONOUN, MEANINGS, SHADES_AND_HUES, agreement, gender_of
from captioning.core.english.lexicon import Tag
from captioning.core.english.phrases import Parse, Phrase, is_group, parse_references
from captioning.core.english.tagging import Token
from captioning.core.example import Example
from captioning.core.verdict import BY_LABELS, Chair, Finding, Verdict, right, unsure, verdict_from, wrong
from captioning.data.instances import COCO_CLASSES
from captioning.judges.chair import ObjectMention, Synonyms, class_of_label, classes_of, noun_for, object_mentions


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
        findings += _check_substitutions(caption, references, _beyond_the_labels(unreferenced, checked))
    findings += _check_genders(caption, references)
    findings += _check_counts(caption, references, labels)
    findings += _check_colors(caption, references)
    findings += [*fluency.repeated_things(caption), *fluency.loops(caption), *fluency.broken(caption)]

    verdict = verdict_from(findings, length, _without_mistakes(findings, doubted, references, example))
    there = sorted(present.intersection(synonyms.class_of.values() if synonyms else COCO_CLASSES) - unlisted)
    chair = Chair(_classes(checked, present), _classes(absent, present), tuple(there))
    return replace(
        verdict,
        hallucinated=tuple(position for mention in absent for position in mention.positions),
        unreferenced=tuple(position for thing in unreferenced for position in thing.positions),
        chair=chair if has_chair(example) else None,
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
    if any(wordnet.may_be_same(thing.lemma, noun) or same_class(thing.lemma, noun) for noun in nouns):
        return True
    return any(token.lemma.split()[0] == thing.lemma for reference in references for token in reference.tokens)


def _support(thing: Token, is_unreferenced: bool, references: Sequence[Parse], labels: Sequence[str]) -> Finding:
    if references and not is_unreferenced:
        return right(thing.positions, f"A reference names “{thing.text}”, or something that can be called so.")
    for label in labels:
        if label in classes_of(thing.lemma) or wordnet.is_a(noun_for(label), thing.lemma):
            return right(thing.positions, f"“{label}” is labelled in this photo.", source=BY_LABELS)
    return unsure(thing.positions, f"No reference names “{thing.text}”, but it may be there.")


def _hallucination(mention: ObjectMention, references: Sequence[Parse]) -> Finding:
    unnamed = ", and no reference names one" if references else ""
    names = ("pair of scissors" if name == "scissors" else noun_for(name) for name in mention.classes)
    reason = f"No {' or '.join(names)} is labelled in this photo{unnamed}."
    return wrong(mention.positions, "hallucination", reason, misnames=True, source=BY_LABELS)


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
    return right((), "What the caption names is confirmed, and nothing contradicts it.")


def _classes(mentions: Sequence[ObjectMention], present: set[str]) -> tuple[str, ...]:
    """One class for each mention: the one that is there, if any is."""
    return tuple(next((name for name in m.classes if name in present), m.classes[0]) for m in mentions)


# ── Objects, genders, counts and colours, where the references agree on them ──────────────────────────────────────────

_QUORUM = 2  # references that must say the same, with none on the caption's side
_FAMILIES = ("animal", "vehicle")


def same_class(noun: str, other: str) -> bool:
    """Whether both name one of COCO's classes, as "surfer" and "man" do."""
    return any(name and name in classes_of(other) for name in classes_of(noun))


def _check_substitutions(
    caption: Parse, references: Sequence[Parse], unreferenced: Sequence[Token]
) -> Iterator[Finding]:
    """Where there are no labels: an object that is in no reference, in place of one that is in them all."""
    left_out = [
        phrase.head
        for phrase in (references[0].shown if references else ())
        if any(classes_of(phrase.name))
        and all(_phrases_of(phrase.name, reference) for reference in references)
        and not _phrases_of(phrase.name, caption)
    ]
    for phrase in caption.shown:
        classes = classes_of(phrase.name)
        if phrase.head in unreferenced and classes and all(classes):
            true = next((true for true in left_out if _stands_for(phrase, true.lemma, caption, len(references))), None)
            if true:
                reason = f"Every reference names “{true.text}”, and none names “{phrase.head.text}”."
                yield wrong(phrase.head.positions, "wrong thing", reason, misnames=True)


def _check_genders(caption: Parse, references: Sequence[Parse]) -> Iterator[Finding]:
    votes = Counter(gender for reference in references for gender in _genders_in(reference))
    for phrase in caption.shown:
        word = next((thing for thing in phrase.things if gender_of(thing.lemma)), phrase.head)  # "a male cyclist"
        gender = gender_of(word.lemma) if wordnet.is_a(phrase.name, "person") else ""
        if gender and gender not in votes and _has_quorum(votes.total(), references):
            (true_gender,) = votes
            # Beside someone of the true gender, this may be a bystander, unless the references count both.
            people = _total("person", caption)
            is_counted = people is not None and any(_total("person", text) == people for text in references)
            if true_gender not in _genders_in(caption) or is_counted:
                reason = f"The references speak of someone {true_gender}, and of no one {gender}."
                yield wrong(word.positions, "wrong gender", reason, misnames=True)


def _check_counts(caption: Parse, references: Sequence[Parse], labels: Sequence[str]) -> Iterator[Finding]:
    for phrase in caption.shown:
        if phrase.opener is None or phrase.opener.tag is not Tag.NUMBER or phrase.count in (None, 1):
            continue  # "a dog" and "one dog" are true of two dogs
        said = {phrase.count, _total(phrase.name, caption)} - {None}
        totals = [_total(phrase.name, text) for text in references if _phrases_of(phrase.name, text)]
        labelled = sum(label in classes_of(phrase.name) for label in labels)
        if not said.isdisjoint(totals):
            yield right(phrase.opener.positions, f"A reference also counts {phrase.count}.")
        elif labelled in said:
            yield right(phrase.opener.positions, f"That many are labelled in this photo: {labelled}.", source=BY_LABELS)
        elif (total := _agreed_total(totals, references)) and _rules_out(phrase, caption, references, total, labelled):
            reason = f"The references count {total} where the caption says “{phrase.opener.text} {phrase.head.text}”."
            yield wrong(phrase.opener.positions, "wrong count", reason)


def _check_colors(caption: Parse, references: Sequence[Parse]) -> Iterator[Finding]:
    for phrase in caption.shown:
        if not phrase.values("color") or wordnet.is_a(phrase.name, "person"):
            continue
        votes = Counter(color for reference in references for color in _colors_of(phrase.name, reference))
        # Adding to the references' colour does not contradict it: "black and white", "a red bus and a blue bus".
        said = _colors_of(phrase.name, caption)
        is_contradicted = all(agreement(color, votes, SHADES_AND_HUES) is False for color in said)
        for word in phrase.attributes:
            attribute, color = MEANINGS[word.text]
            if attribute == "color" and color in votes:
                yield right(word.positions, f"A reference also calls the {phrase.head.text} {color}.")
            elif attribute == "color" and is_contradicted and _has_quorum(max(votes.values()), references):
                reason = f"The references call the {phrase.head.text} {votes.most_common(1)[0][0]}, not {word.text}."
                yield wrong(word.positions, "wrong color", reason, misnames=True)


def _has_quorum(votes: int, references: Sequence[Parse]) -> bool:
    return votes > 0 and votes >= min(_QUORUM, len(references))


def _phrases_of(noun: str, parsed: Parse) -> list[Phrase]:
    """Those that may name the same thing."""
    return [p for p in parsed.shown if wordnet.may_be_same(noun, p.name) or same_class(noun, p.name)]


def _stands_for(phrase: Phrase, true: str, caption: Parse, references: int) -> bool:
    """The caption may just have chosen another thing to mention, so two signs of three must speak against that."""
    if phrase.name.split()[-1] == true.split()[-1]:  # "dog" for "hot dog"
        return True
    lead = caption.tokens[: phrase.span.start][-1:]
    is_governed = any(word.tag is Tag.PREPOSITION and word.text != "of" for word in lead)
    is_subject = phrase is caption.shown[0] and not is_governed
    is_alike = any(wordnet.is_a(phrase.name, family) and wordnet.is_a(true, family) for family in _FAMILIES)
    return sum((is_subject, is_alike, references > _QUORUM)) >= 2


def _genders_in(parsed: Parse) -> set[str]:
    nouns = {gender_of(thing.lemma) for phrase in parsed.shown for thing in phrase.things}
    return (nouns | {GENDER_OF_PRONOUN.get(token.text, "") for token in parsed.tokens}) - {""}


def _total(noun: str, parsed: Parse) -> int | None:
    """How many such things a caption counts: "a man and two women" are three people. None if it leaves that open."""
    numbers = [None if is_group(phrase.name) else phrase.count for phrase in _phrases_of(noun, parsed)]
    return None if None in numbers else sum(filter(None, numbers))


def _agreed_total(totals: Sequence[int | None], references: Sequence[Parse]) -> int | None:
    """The number that most of the references which give one agree on."""
    votes = Counter(filter(None, totals))
    if not votes:
        return None
    total, voters = votes.most_common(1)[0]
    if total == 1 and voters < len(references):  # "a dog" does not deny a second one, unless everyone says so
        return None
    return total if _has_quorum(voters, references) and 2 * voters > votes.total() else None


def _rules_out(phrase: Phrase, caption: Parse, references: Sequence[Parse], total: int, labelled: int) -> bool:
    assert phrase.count
    if len(_phrases_of(phrase.name, caption)) > 1:  # it counts a part: "a woman and two other people"
        return False
    if phrase.count > total:
        return phrase.count > labelled
    # "Two men" may be among four people, unless those are counted as men too.
    if not wordnet.is_a(phrase.name, "person"):
        return True
    counted = [other for text in references for other in _phrases_of(phrase.name, text) if other.count == total]
    return wordnet.is_a("person", phrase.name) or any(wordnet.is_a(other.name, phrase.name) for other in counted)


def _colors_of(noun: str, parsed: Parse) -> set[str]:
    return {color for phrase in _phrases_of(noun, parsed) for color in phrase.values("color")}
