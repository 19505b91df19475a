"""The phrases by which English says what kind of change happened, and in which picture."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from captioning.core.english.attributes import MEANINGS
from captioning.core.english.phrases import PICTURE_NOUNS
from captioning.core.english.tagging import FRAMED_PICTURE, Token
from captioning.core.scenes import REVERSED

# Words that name a picture are replaced by these, so that "the right photo" is not read as a place.
BEFORE, AFTER, EITHER = "BEFORE", "AFTER", "EITHER"
_PICTURE = rf"(?:{'|'.join(sorted(PICTURE_NOUNS - {'view'}))})s?"
_NAMES_OF_PICTURES = [
    (mask, re.compile(rf"\b(?:{pattern})\b"))
    for mask, ordinal, side, number in (
        (BEFORE, "before|first|1st|earlier|original|previous|old", "left", "1|one"),
        (AFTER, "after|second|2nd|later|new|next|last", "right", "2|two"),
    )
    for pattern in (
        rf"(?:the )?(?:{ordinal}|{side}(?: hand)?(?: side)?) {_PICTURE}",
        rf"(?:the )?{_PICTURE} (?:{number}|(?:on|to) the {side}|on {side})",
        rf"(?<=in )the (?:{ordinal})(?: one)?(?=$| [,.]| (?:there|but|and|is|it|you)\b)",
    )
] + [(EITHER, re.compile(rf"\b(?:the |this |both )?(?:two )?{_PICTURE}\b"))]
_TIMES = {AFTER: AFTER, "now": AFTER, BEFORE: BEFORE, "previously": BEFORE, "earlier": BEFORE, "originally": BEFORE}


def _words_for(attribute: str) -> str:
    return "|".join(word for word, (name, _) in MEANINGS.items() if name == attribute)


_PLACE = r"(?:location|place|position|spot)s?"
_BECAME = r"(?:chang(?:ed|es)|turn(?:ed|s)|bec[oa]mes?|switched|(?:re)?painted|recolou?red|dyed|went)"
_IS_NOW = r"(?<!there is )(?<!there are )now(?: is| looks| appears)?(?: bright| dark| light| made of)?"
_BY_NOW = rf"(?:now|instead|in {AFTER})\b"  # "the ball is red now"
_LINKS = r"(?: (?:its|in|colou?r|material|texture|from \w+|to|into|be|made|of|a|an|bright|dark|light))*"
_AN_OBJECT = r"(?:an?|the)\b"
_SEEN = r"(?:there|here|present|visible|seen|shown|pictured|displayed|found|exists?|appears?|in view)"


@dataclass(frozen=True)
class Cue:
    kind: str  # one of PAIR_CHANGES, or "" for a change of another or an unknown kind
    span: range  # of tokens
    allows: tuple[str, ...] = ()  # other kinds of which the words could be true


@dataclass(frozen=True)
class _Rule:
    kind: str
    pattern: str
    allows: tuple[str, ...] = ()
    is_relative: bool = False  # "missing from the first picture" is an add


# The first rule that matches wins: "not in the same place" is a move, and "moved out of view" is a drop.
_RULES = (
    _Rule("move", rf"(?:not|no longer) (?:in|at) (?:the same|its \w+) {_PLACE}"),
    _Rule("", r"(?:not|no longer) (?:\w+ )?(?:the same|identical|alike)"),
    _Rule("none", r"(?:no|not (?:\w+ ){0,3}(?:any|a)) (?:\w+ ){0,2}(?:change|difference)s?"),
    _Rule("none", r"(?:nothing|not anything) (?:\w+ ){0,3}(?:changed?|different|modified|moved|happened|new|missing)"),
    _Rule("none", r"nothing (?:\w+ ){0,2}(?:added|removed|appeared|disappeared)|^(?:nothing|none|same)(?= \.$|$)"),
    _Rule(
        "none",
        rf"(?:not|never) (?:been )?(?:changed?|moved?|different|differ|removed|added|gone|missing)|still {_SEEN}",
    ),
    _Rule(
        "drop", rf"no longer (?:be )?(?:{_SEEN}|in (?:{AFTER}|{EITHER}))|not (?:\w+ ){{1,4}}(?:any ?more|any longer)"
    ),
    _Rule("move", r"(?:has|have) gone (?:to|towards?|further|farther)"),
    _Rule("drop", r"gone|disappear(?:s|ed)?|vanish(?:es|ed)|removed|removal|taken (?:away|out|off)|deleted|erased"),
    _Rule("drop", rf"demolished|nowhere|out of (?:view|sight|{EITHER})|(?:left|exited|leaves) {EITHER}"),
    _Rule("drop", r"missing|absent|absence of|lack(?:s|ing)", is_relative=True),
    _Rule("replace", r"(?:replaced|exchanged|swapped) (?:by|with|for)|gave way to", allows=("add", "drop")),
    _Rule(
        "replace", rf"(?:replac(?:ed|es)|(?:took|takes|taken) the place of)(?= {_AN_OBJECT})", allows=("add", "drop")
    ),
    _Rule("color", rf"(?:{_BECAME}{_LINKS}|{_IS_NOW})(?= (?:{_words_for('color')})\b)"),
    _Rule("material", rf"(?:{_BECAME}{_LINKS}|{_IS_NOW})(?= (?:{_words_for('material')})\b)"),
    _Rule("color", rf"(?:is|are|looks?)(?=(?: bright| dark| light)? (?:{_words_for('color')}) {_BY_NOW})"),
    _Rule("material", rf"(?:is|are|looks?)(?: made of)?(?= (?:{_words_for('material')}) {_BY_NOW})"),
    _Rule(
        "color", r"(?:chang\w+(?: its| in)?|different|another) colou?rs?|recolou?red|colou?r .*(?:changed|different)"
    ),
    _Rule("material", r"(?:chang\w+(?: its| in)?|different) (?:material|texture)|(?:material|texture) .*changed"),
    _Rule("move", rf"(?:different|new|another|(?:chang|switch|swapp)\w+(?: \w+)?) {_PLACE}|somewhere else|elsewhere"),
    _Rule("add", rf"(?:into|in to) (?:view|sight|{EITHER})|entered {EITHER}|(?:show\w*|turn\w*|popped) up"),
    _Rule(
        "add",
        r"appeared(?! to (?:be|have))|added|(?:newly )?placed|inserted|arrived|emerged|introduced|built|constructed",
    ),
    _Rule("move", r"(?:moved|walked|drove|driven|went|ran|flew) (?:away|off)(?! from)", allows=("drop",)),
    _Rule("move", r"move[ds]|shift(?:s|ed)|relocated|repositioned|displaced|slid"),
    _Rule("drop", r"no longer|(?:has|have|had) (?:\w+ )?left|left(?= the)|departed|exited", allows=("move",)),
    _Rule("move", r"went|pushed|travell?ed|walked|drove|driven|backed|pulled|rolled|advanced", allows=("add", "drop")),
    _Rule("move", rf"closer|farther|further|{_PLACE}(?= .*(?:changed|different))"),
    _Rule("add", r"new|there (?:is|are) now|now there|addition of"),
    _Rule("add", rf"now (?:be )?{_SEEN}|entered", allows=("move",)),
    _Rule("add", r"appears?(?=$| [,.]| (?:in|on|at|by|near|beside|along|around|next|behind)\b)", is_relative=True),
    _Rule("add", r"additional|extra|more", allows=("move",), is_relative=True),
    _Rule("drop", r"fewer|less", allows=("move",), is_relative=True),
    _Rule("drop", r"leaving|exiting", allows=("move", "none")),
    _Rule("add", r"entering|arriving", allows=("move", "none")),
    _Rule("none", r"identical|unchanged|alike|(?:is|are|be|(?:remain|look|stay|seem|appear)\w*) (?:\w+ )?the same"),
    _Rule("altered", rf"(?<!{BEFORE} )(?<!{AFTER} )(?<!{EITHER} )looks different", allows=("replace",)),
    _Rule("color", rf"{_BECAME} colou?rful"),
    _Rule("", r"replaced|different|changed|instead"),
)
_PATTERNS = [(rule, re.compile(rf"\b(?:{rule.pattern})\b")) for rule in _RULES]
_AFTER_NOT = "in|on|see|have|show|a|an|any|anyone|before"
_ABSENCE = re.compile(rf"\b(?:no|without|not (?:be |been )?(?:{_SEEN}|(?=(?:{_AFTER_NOT})\b)))(?:\b|$)")
_PRESENCE = re.compile(r"\b(?:there (?:is|are|was|were)|has|have|shows?|contains?|is|are|was|were)\b")
# As in "the car from the first picture is missing".
_LOCATES_THE_SUBJECT = re.compile(rf"(?<=\w) (?:from|in|of|on)(?: {BEFORE}| {AFTER})+(?= (?:is|are|was|were|now)\b|$)")
_AUXILIARIES = ("is", "are", "was", "were", "has", "have", "been", "be", "can", "now")


def masked(tokens: Sequence[Token]) -> list[str]:
    """One word for each token, with BEFORE, AFTER or EITHER for those that name a picture."""
    texts = (FRAMED_PICTURE if token.lemma == FRAMED_PICTURE else token.text for token in tokens)
    words = [text.replace(" ", "_") for text in texts]
    for mask, pattern in _NAMES_OF_PICTURES:
        for match in pattern.finditer(" ".join(words)):
            for index in _span_of(match):
                words[index] = mask
    return words


def find_cue(words: Sequence[str]) -> Cue | None:
    """In one clause's masked words. The span takes in the auxiliaries before it: "has been added"."""
    text = " ".join(words)
    for rule, pattern in _PATTERNS:
        if match := pattern.search(text):
            span = _span_of(match)
            is_reversed = rule.is_relative and _picture_meant(words, span) == BEFORE
            return Cue(REVERSED[rule.kind] if is_reversed else rule.kind, _with_auxiliaries(span, words), rule.allows)
    return None


def find_presence(words: Sequence[str], is_definite: bool) -> Cue | None:
    """A clause with no verb of change may say what one picture holds: "there is no car now".

    "The door is now open" says nothing of the kind, so a definite subject counts only where it is said to be absent.
    """
    text = " ".join(words)
    times = [(index, _TIMES[word]) for index, word in enumerate(words) if word in _TIMES]
    if match := _ABSENCE.search(text):
        span = _span_of(match)
        later = [time for index, time in times if index >= span.start]
        is_earlier = "before" in words[span.stop :][-1:] or (later or [time for _, time in times])[:1] == [BEFORE]
        allows = ("move",) if times or is_earlier else ("move", "none")
        return Cue("add" if is_earlier else "drop", _with_auxiliaries(span, words), allows)
    if times and (not is_definite or "only" in words):
        match = _PRESENCE.search(text)
        return Cue("add" if times[0][1] == AFTER else "drop", _span_of(match) if match else range(0), ("move", "none"))
    return None


def _picture_meant(words: Sequence[str], cue: range) -> str:
    """The picture named after the cue, or else before it. One that only says which thing is meant does not count."""
    lead = _LOCATES_THE_SUBJECT.sub("", " ".join(words[: cue.start])).split()
    return next((word for word in (*words[cue.stop :], *reversed(lead)) if word in (BEFORE, AFTER)), "")


def _span_of(match: re.Match[str]) -> range:
    start = match.string.count(" ", 0, match.start())
    return range(start, start + len(match[0].split()))


def _with_auxiliaries(span: range, words: Sequence[str]) -> range:
    start = span.start
    while start and words[start - 1] in _AUXILIARIES:
        start -= 1
    return range(start, span.stop)
