"""Takes the answer out of what a model wrote: without its reasoning, its prompt, its marks and its word pieces.

Each rule only strikes letters out, so every word that is left still knows its pieces, and with them their values.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from captioning.core.explanation import Explanation
from captioning.core.word_pieces import spelt_out

Span = tuple[int, int]

PIECES = "the seams of word pieces"

_THOUGHT = "(?:think|thinking|thought|reasoning|reason|analysis|scratchpad)"
_THOUGHT_BEGINS = (
    rf"<{_THOUGHT}>|\[THINK\]|◁think▷|<\|begin_of_thought\|>|<\|channel\|>analysis|<\|channel>thought|<unused94>"
)
_THOUGHT_ENDS = (
    rf"</{_THOUGHT}>|\[/THINK\]|◁/think▷|<\|end_of_thought\|>|<\|channel\|>final<\|message\|>|<channel\|>|<unused95>"
)
_REASONING = re.compile(
    rf"(?:{_THOUGHT_BEGINS}).*?(?:{_THOUGHT_ENDS}|\Z)"
    rf"|\A(?:(?!{_THOUGHT_BEGINS}).)*?(?:{_THOUGHT_ENDS})",  # a template may have opened it in the prompt
    re.IGNORECASE | re.DOTALL,
)
_TAGGED_ANSWER = re.compile(r"(?:<answer>|<conclusion>)(?P<answer>.*?)(?:</answer>|</conclusion>|\Z)", re.I | re.DOTALL)
# These say whose turn it is wherever they stand.
_ITS_TURN = re.compile(
    r"<\|(?:im_)?start\|>\s*assistant:?|(?:<start_of_turn>|<\|turn>)\s*model"
    r"|<\|(?:start_header_id|header_start)\|>assistant<\|(?:end_header_id|header_end)\|>"
    r"|<\|assistant\|>:?|<｜Assistant｜>|\[/INST\]|###\s*(?:Response|Assistant):"
    r"|(?<![A-Z] )\bASSISTANT:"  # but not on a badge that reads SHOP ASSISTANT:
    r"|\A(?:\s|<[^<>\s]*>)*(?:(?:caption|describe|answer) (?:en\b[^\n]*|[a-z]{2}\r?)\n|[Aa]ssistant\s*[:\n])"
)
# These are plain words too, as in "a shop assistant", so they count only in a text that opens with another's turn.
_OPENS_A_CHAT = re.compile(
    r"\A(?:\s|<[^<>\s]*>)*(?:(?:user|system|human|question|q)\s*[:\n<]|you are an? |a chat between )", re.IGNORECASE
)
_ITS_PLAIN_TURN = re.compile(r"(?:Assistant|\bassistant|ASSISTANT|\bAnswer|\bA|\bGPT):|(?:assistant|(?<=\n)model)\r?\n")
_END_TOKEN = (
    r"</s>|(?i:<eos>|<end>)|<end_of_(?:turn|utterance)>|<turn\|>|<\|(?:im_end|eot_id|eot|end|endoftext)\|>|\[SEP\]"
    r"|<｜end▁of▁sentence｜>|\bendseq\b"
)
_TURN_ENDS = re.compile(rf"{_END_TOKEN}|(?<![a-z] )\bUSER:|###\s*Human:")
_RUNS_ON = re.compile(rf"(?:{_END_TOKEN})(?:\s|<[^<>\s]*>){{0,8}}(?:user|User|USER)\b")  # into a turn that it makes up
_SPECIAL_TOKENS = re.compile(
    r"</?s>|(?i:<(?:bos|sos|eos|pad|start|end|image)>)|<[|｜][^<>\s]*[|｜]>|\[(?:CLS|SEP|PAD)\]|\b(?:start|end)seq\b"
)
_GROUNDING = re.compile(
    r"<(?:box|object)>[^\n]{0,500}?</(?:box|object)>|<\|box_start\|>[^<]*<\|box_end\|>"
    r"|</?(?:ref|phrase|grounding)>|<loc_?\d+>"
)
# The groups are what is struck out.
_MARKDOWN = (
    re.compile(r"^[ \t]*(-{3,}|\*{3,}|_{3,})[ \t\r]*$", re.MULTILINE),
    re.compile(r"(?<![\w*])(\*\*)(?=\S).{0,2000}?(?<=\S)(\*\*)(?![\w*])", re.DOTALL),
    re.compile(r"(?<![\w*])(\*)(?=[^\s*])[^*]{0,2000}?(?<=\S)(\*)(?![\w*])"),
    re.compile(r"(?<!\w)(_{1,3})(?=[^\s_])[^_]{0,2000}?(?<=\S)(\1)(?!\w)"),
    re.compile(r"(```\w*)"),
    re.compile(r"(?<![\w`])(`)[^`\n]+(`)(?![\w`])"),
    re.compile(r"^[ \t]*(#{1,6}|[-*•>]|\d\d?\.)[ \t]", re.MULTILINE),
    re.compile(r"(\[)[^\[\]\n]+(\]\(https?://[^()\s]*\))"),
)
_LABEL = re.compile(r"\A\s*(?:(?:short |final |image )?(?:caption|description)|(?:final )?answer)\s*[:\n]", re.I)


class Answer(NamedTuple):
    words: tuple[str, ...]
    pieces: list[list[int]]  # for each word, the numbers of those that it was made of
    taken_off: tuple[str, ...]


def answer_in(pieces: Sequence[str]) -> Answer:
    """`pieces` give the text when they are joined as they are."""
    text = "".join(pieces)
    owners = np.repeat(np.arange(len(pieces)), list(map(len, pieces)))  # of each letter that is left
    taken_off = []
    for name, rule, leaves_a_gap in _RULES:
        if spans := [(start, stop) for start, stop in rule(text) if start < stop]:
            text, owners = _without(text, owners, spans, leaves_a_gap)
            taken_off.append(name)
    words = list(re.finditer(r"\S+", text))
    of_words = [_owners_of(word, owners) for word in words]
    return Answer(tuple(word[0] for word in words), of_words, tuple(dict.fromkeys(taken_off)))


def _without(text: str, owners: Any, spans: Sequence[Span], leaves_a_gap: bool) -> tuple[str, Any]:
    letters = np.array(list(text), dtype=object)
    kept = np.ones(len(text), bool)
    for start, stop in spans:
        kept[start:stop] = False
        if leaves_a_gap:
            letters[start], kept[start] = " ", True
    return "".join(letters[kept]), owners[kept]


def _owners_of(word: re.Match[str], owners: Any) -> list[int]:
    """A full stop after a word is no part of its probability or its map."""
    length = len(word[0].rstrip(".,;:!?")) or len(word[0])
    return list(dict.fromkeys(owners[word.start() : word.start() + length].tolist()))


def _chat(text: str) -> list[Span]:
    if (runs_on := _RUNS_ON.search(text)) and not _OPENS_A_CHAT.match(text):
        text = text[: runs_on.start()]
    turns = [*_ITS_TURN.finditer(text), *(_ITS_PLAIN_TURN.finditer(text) if _OPENS_A_CHAT.match(text) else ())]
    starts = sorted(turn.end() for turn in turns)
    answered = (start for start in reversed(starts) if _SPECIAL_TOKENS.sub("", text[start:]).strip())
    return [(0, next(answered, starts[-1]))] if starts else []


def _reasoning(text: str) -> list[Span]:
    ends = (found.end() for found in re.finditer(_THOUGHT_ENDS, text, re.IGNORECASE))
    if tagged := list(_TAGGED_ANSWER.finditer(text, max(ends, default=0))):  # a thought may speak of the tag
        start, stop = tagged[-1].span("answer")
        return [(0, start), (stop, len(text))]
    return [found.span() for found in _REASONING.finditer(text)]


def _after_its_turn(text: str) -> list[Span]:
    """BART also begins with the token that ends it."""
    ends = (found for found in _TURN_ENDS.finditer(text) if _SPECIAL_TOKENS.sub("", text[: found.start()]).strip())
    return [(end.start(), len(text))] if (end := next(ends, None)) else []


def _matches_of(pattern: re.Pattern[str]) -> Callable[[str], list[Span]]:
    groups = range(1, pattern.groups + 1) if pattern.groups else [0]
    return lambda text: [found.span(group) for found in pattern.finditer(text) for group in groups]


# In this order. Each has its name, its rule, and whether what it strikes out parts two words.
_RULES: list[tuple[str, Callable[[str], list[Span]], bool]] = [
    ("the prompt and its chat roles", _chat, True),
    ("reasoning", _reasoning, True),
    ("the marks and boxes of grounding", _matches_of(_GROUNDING), True),
    ("special tokens", _after_its_turn, True),
    ("special tokens", _matches_of(_SPECIAL_TOKENS), True),
    *(("Markdown", _matches_of(pattern), False) for pattern in _MARKDOWN),
    ("a label such as “Caption:”", _matches_of(_LABEL), True),
]


# ── An explanation's values follow its words ──────────────────────────────────────────────────────────────────────────

_PRODUCTS = ("probabilities", "prior")
_MEANS = ("spatial", "attention", "concepts", "pull")


def answer_alone(explanation: Explanation) -> Explanation:
    """Of a checked explanation. If it has a `raw` text, that tells where its words have spaces and line breaks."""
    words = explanation.words
    spelt = spelt_out(words, is_a_text=(explanation.raw or "").split() == list(words))
    pieces = spelt or _as_in(explanation.raw or "", words) or [f"{word} " for word in words]
    answer, raw = answer_in(pieces), "".join(pieces)
    is_in_pieces = len(raw.split()) < len(" ".join(words).split()) or (spelt and raw.split() != list(words))
    if is_in_pieces:
        answer = answer._replace(taken_off=(*answer.taken_off, PIECES))
    return _regrouped(explanation, answer, raw) if answer.taken_off else replace(explanation, raw=None)


def _as_in(text: str, words: Sequence[str]) -> list[str] | None:
    """The words, each with the spaces before it in the text. None unless they spell just that text."""
    pieces, end = [], 0
    for word in words:
        start = text.find(word, end)
        if start < 0 or text[end:start].strip():
            return None
        pieces.append(text[end : start + len(word)])
        end = start + len(word)
    return None if text[end:].strip() else pieces


def _regrouped(explanation: Explanation, answer: Answer, raw: str) -> Explanation:
    """A word's probability is the product of its pieces', and its map is their mean."""
    firsts = [own[0] for own in answer.pieces]
    values: dict[str, Any] = {"rivals": tuple(explanation.rivals[first] for first in firsts)}
    for name, array in explanation.arrays().items():
        if name in (*_PRODUCTS, *_MEANS):
            joined = [array[own].prod(0) if name in _PRODUCTS else array[own].mean(0) for own in answer.pieces]
            values[name] = np.array(joined) if joined else None
        elif name == "blobs":
            values[name] = array[firsts]
    return replace(
        explanation,
        words=answer.words,
        raw=raw.strip(),
        taken_off=answer.taken_off,
        open_words=None,
        back_offs=(),
        **values,
    )


def taken_off_notice(name: str, taken_off: Sequence[str]) -> str:
    return f"{name}: only the answers are judged and scored. Taken off: {'; '.join(taken_off)}. The raw text is kept."
