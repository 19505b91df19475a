"""Checks a photo caption's objects, genders, counts and colours, where the references agree on them."""

from collections import Counter
from collections.abc import Iterator, Sequence

from captioning.core.english import wordnet
from captioning.core.english.attributes import (
    GENDER_OF_PRONOUN,
    MEANINGS,
    SHADES_AND_HUES,
    agreement,
    gender_of,
)
from captioning.core.english.lexicon import Tag
from captioning.core.english.phrases import Parse, Phrase, is_group
from captioning.core.english.tagging import Token
from captioning.core.verdict import Finding, right, wrong
from captioning.judges.photos.chair import classes_of

_QUORUM = 2  # references that must say the same, with none on the caption's side
_FAMILIES = ("animal", "vehicle")


def same_class(noun: str, other: str) -> bool:
    """Whether both name one of COCO's classes, as "surfer" and "man" do."""
    return any(name and name in classes_of(other) for name in classes_of(noun))


def substitutions(caption: Parse, references: Sequence[Parse], unreferenced: Sequence[Token]) -> Iterator[Finding]:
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


def genders(caption: Parse, references: Sequence[Parse]) -> Iterator[Finding]:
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


def counts(caption: Parse, references: Sequence[Parse], labels: Sequence[str]) -> Iterator[Finding]:
    for phrase in caption.shown:
        if phrase.opener is None or phrase.opener.tag is not Tag.NUMBER or phrase.count in (None, 1):
            continue  # "a dog" and "one dog" are true of two dogs
        said = {phrase.count, _total(phrase.name, caption)} - {None}
        totals = [_total(phrase.name, text) for text in references if _phrases_of(phrase.name, text)]
        labelled = sum(label in classes_of(phrase.name) for label in labels)
        if not said.isdisjoint(totals):
            yield right(phrase.opener.positions, f"A reference also counts {phrase.count}.")
        elif labelled in said:
            yield right(phrase.opener.positions, f"That many are labelled in this photo: {labelled}.")
        elif (total := _agreed_total(totals, references)) and _rules_out(phrase, caption, references, total, labelled):
            reason = f"The references count {total} where the caption says “{phrase.opener.text} {phrase.head.text}”."
            yield wrong(phrase.opener.positions, "wrong count", reason)


def colors(caption: Parse, references: Sequence[Parse]) -> Iterator[Finding]:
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
