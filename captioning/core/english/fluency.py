"""Mistakes that need no truth: a caption that breaks off, stutters or repeats itself."""

from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise

from captioning.core.english import wordnet
from captioning.core.english.lexicon import CONTENT_TAGS, Tag
from captioning.core.english.phrases import PICTURE_NOUNS, Parse, Phrase, parse
from captioning.core.english.tagging import Token
from captioning.core.tokens import ARTICLES
from captioning.core.verdict import Finding, Verdict, unsure, verdict_from, wrong

_NEVER_LAST = (*ARTICLES, "and", "or", "but", "while", "of", "their", "its", "as")
# These can end a sentence only in some uses: "a bench to sit on", "with a hat on", "a crowd looks on".
_RARELY_LAST = ("on", "in", "at", "to", "with", "into", "onto", "from", "for", "is", "are")
_PHRASAL_VERBS = "be look watch turn go get come hold plug fence move pull cheer zoom shine".split()
_LONGEST_LOOP = 12  # tokens
# A long answer comes back to its subject, and may reach the judge without its full stops.
_FARTHEST_REPEAT = 8  # tokens
_SENTENCE_ENDS = (".", "!", "?", ";", ":")
_FRESH_STARTS = {*_SENTENCE_ENDS, "another", "one", *PICTURE_NOUNS}
_DENIALS = ("nothing", "none", "no")  # each is a whole answer about a pair
MOST_JUDGED_WORDS = 600  # reading takes time that grows with the square of the length


def fluency_verdict(words: Sequence[str], *, is_pair: bool) -> Verdict:
    """For a caption of which no truth is known."""
    findings = _faults(parse(words), is_pair) if len(words) <= MOST_JUDGED_WORDS else []
    return verdict_from(findings, len(words), unsure((), "There is no reference or label to judge it by."))


def _faults(parsed: Parse, is_pair: bool) -> list[Finding]:
    if all(token.tag is Tag.PUNCTUATION for token in parsed.tokens):
        return [wrong((), "empty caption", "The caption is empty.")]
    if not parsed.is_english:
        return []
    if not is_pair:
        return [*repeated_things(parsed), *loops(parsed), *broken(parsed)]
    if parsed.tokens[0].text in _DENIALS:
        return list(loops(parsed))
    return [*broken(parsed), *loops(parsed)]


def broken(parsed: Parse) -> Iterator[Finding]:
    words = [token for token in parsed.tokens if token.tag is not Tag.PUNCTUATION]
    if not any(token.tag in CONTENT_TAGS for token in words):
        yield wrong(_positions(words), "broken caption", "The caption names nothing and says nothing.")
    elif _breaks_off(words):
        yield wrong(words[-1].positions, "broken caption", f"The caption breaks off at “{words[-1].text}”.")
    for first, second in pairwise(parsed.tokens):
        if first.text in ARTICLES and second.text in (*ARTICLES, "of", "and", "with"):
            reason = f"A word is missing or doubled in “{first.text} {second.text}”."
            yield wrong(_positions([first, second]), "broken caption", reason)


def loops(parsed: Parse) -> Iterator[Finding]:
    """The same words twice running: "on a bed on a bed"."""
    words = [token for token in parsed.tokens if token.tag is not Tag.PUNCTUATION]
    texts = [token.text for token in words]
    for start, text in enumerate(texts):
        for middle in range(start + 1, min(start + _LONGEST_LOOP + 1, len(texts))):
            stop = 2 * middle - start
            if texts[middle] != text or texts[start:middle] != texts[middle:stop]:
                continue
            if _goes_on_from_the_last_sentence(parsed, words[start], words[middle - 1]):
                continue
            # One word may be doubled on purpose ("very very"), or stand on both sides of a full stop.
            if middle - start > 1 or (words[start].tag is Tag.NOUN and words[middle] in _after(parsed, words[start])):
                reason = f"“{' '.join(texts[start:middle])}” is said twice running."
                yield wrong(_positions(words[middle:stop]), "repeat", reason)
                return


def _goes_on_from_the_last_sentence(parsed: Parse, first: Token, last: Token) -> bool:
    """As in "… in the oven. The oven is …". A whole sentence that comes twice is a repeat."""
    is_at_an_end = any(token.text in _SENTENCE_ENDS for token in _after(parsed, last))
    start = parsed.tokens.index(first)
    return is_at_an_end and start > 0 and parsed.tokens[start - 1].text not in _SENTENCE_ENDS


def repeated_things(parsed: Parse) -> Iterator[Finding]:
    """One thing brought in twice in a sentence, with nothing to tell the two apart: "a table with a table"."""
    for first, second in combinations(parsed.shown, 2):
        if _is_repeat(first, second, parsed):
            reason = f"“{second.head.text}” is brought in twice, with nothing to tell the two apart."
            yield wrong(second.head.positions, "repeat", reason)


def _is_repeat(first: Phrase, second: Phrase, parsed: Parse) -> bool:
    if first.head.text != second.head.text or second.opener is None or second.opener.text not in ("a", "an"):
        return False
    tokens = parsed.tokens
    if [tokens[index].text for index in first.span] != [tokens[index].text for index in second.span]:
        return False
    between = tokens[first.span.stop : second.span.start]
    if len(between) > _FARTHEST_REPEAT or any(token.lemma in _FRESH_STARTS for token in between):
        return False
    if any(_is_creature(token) for token in between) and not _is_creature(first.head):
        return False  # each may have its own: "a man on a horse and a woman on a horse"
    # Each may be described in its own way: "a man in red and a man in blue".
    is_described = [_is_described(phrase, tokens) for phrase in (first, second)]
    return not (all(is_described) and len(between) > 2)


def _is_creature(token: Token) -> bool:
    return token.tag is Tag.NOUN and (wordnet.is_a(token.lemma, "person") or wordnet.is_a(token.lemma, "animal"))


def _is_described(phrase: Phrase, tokens: Sequence[Token]) -> bool:
    return phrase.span.stop < len(tokens) and tokens[phrase.span.stop].tag not in (Tag.CONJUNCTION, Tag.PUNCTUATION)


def _breaks_off(words: Sequence[Token]) -> bool:
    last = words[-1].text
    if last in _NEVER_LAST:
        return [word.text for word in words[-2:]] != ["a", "while"]
    if last not in _RARELY_LAST:
        return False
    has_infinitive = any(first.text == "to" and second.tag is Tag.VERB for first, second in pairwise(words))
    has_relative = any(token.text in ("that", "which", "what", "where", "who") for token in words)
    is_worn = last in ("on", "in") and any(token.lemma in ("with", "have") for token in words)
    is_phrasal = last in ("on", "in") and len(words) > 1 and words[-2].lemma in _PHRASAL_VERBS
    is_passive = len(words) > 1 and words[-2].tag is Tag.VERB and any(token.text == "being" for token in words)
    is_short_clause = any(token.tag is Tag.PRONOUN for token in words[-3:-1])  # "the people he is with"
    return not (is_short_clause or has_infinitive or has_relative or is_worn or is_phrasal or is_passive)


def _after(parsed: Parse, token: Token) -> Sequence[Token]:
    index = parsed.tokens.index(token)
    return parsed.tokens[index + 1 : index + 2]


def _positions(tokens: Sequence[Token]) -> list[int]:
    return [position for token in tokens for position in token.positions]
