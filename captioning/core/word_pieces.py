"""Tells a tokenizer's pieces from whole words, and spells out the text of each piece."""

import codecs
import re
from collections.abc import Iterable, Sequence

# GPT-2 writes each byte as a letter: those that print as themselves, and the others from U+0100 on.
_PRINTING = [*range(33, 127), *range(161, 173), *range(174, 256)]
_BYTES = {chr(byte): byte for byte in _PRINTING} | {
    chr(256 + n): byte for n, byte in enumerate(sorted(set(range(256)) - set(_PRINTING)))
}
_GPT_2_SPACES = ("Ġ", "Ċ")  # which are also letters of Maltese
_ONE_BYTE = re.compile("<0x([0-9A-F]{2})>")  # SentencePiece's
_SPECIAL = re.compile(r"<[^<>\s]+>")  # DeepSeek's hold a ▁ that is no space
_WORD_WITH_ITS_MARK = re.compile(r"[A-Za-z]{2}[.,;!?]$")  # no tokenizer has such a piece
_JOINS_THE_LAST = re.compile(r"[.,;:!?]+")
_AFTER_AN_APOSTROPHE = ("s", "t", "d", "m", "re", "ve", "ll")


def spelt_out(tokens: Sequence[str], *, is_a_text: bool = False) -> list[str] | None:
    """The pieces, as texts that can simply be joined. None if these are whole words.

    If they are just a text that was split at its spaces, a few odd letters do not make them pieces.
    """
    plain = [token for token in tokens if not _SPECIAL.fullmatch(token)]
    if any(token[:1].isspace() for token in tokens[1:]):  # each was decoded by itself
        return list(tokens)
    if any(map(_WORD_WITH_ITS_MARK.search, plain)):
        return None

    def are_marked(spaces: tuple[str, ...], least_position: int) -> bool:
        marked = [token.startswith(spaces) for token in plain]
        return any(marked[least_position:]) and (not is_a_text or 2 * sum(marked) >= len(marked))

    if are_marked(_GPT_2_SPACES, least_position=1) or (not is_a_text and _are_bytes_of_another_script(plain)):
        return _decoded(map(_of_gpt_2, tokens))
    if are_marked(("▁",), least_position=0):
        return _decoded(map(_of_sentencepiece, tokens))
    if any(token.endswith("</w>") for token in tokens):
        return [token.replace("</w>", " ") for token in tokens]
    if any(token.endswith("@@") for token in tokens):
        return [token.removesuffix("@@") if token.endswith("@@") else f"{token} " for token in tokens]
    if any(re.match(r"##\w", token) for token in tokens) or (tokens and tokens[0] == "[CLS]"):
        return _of_wordpiece(tokens)
    return None


def _are_bytes_of_another_script(tokens: Sequence[str]) -> bool:
    """Chinese has no spaces to tell its pieces by."""
    letters = "".join(tokens)
    if not set(letters) <= _BYTES.keys():
        return False
    text = _of_gpt_2(letters).decode(errors="replace")
    return not text.isascii() and "\N{REPLACEMENT CHARACTER}" not in text


def _of_gpt_2(token: str) -> bytes:
    return bytes(map(_BYTES.__getitem__, token)) if set(token) <= _BYTES.keys() else token.encode()


def _of_sentencepiece(token: str) -> bytes:
    if byte := _ONE_BYTE.fullmatch(token):
        return bytes.fromhex(byte[1])
    return (token if _SPECIAL.fullmatch(token) else token.replace("▁", " ")).encode()


def _of_wordpiece(tokens: Sequence[str]) -> list[str]:
    """BERT parts words at every mark, so "t-shirt" and "dog's" are three pieces each."""

    def is_inside_a_word(mark: str, following: str) -> bool:
        return mark == "-" or (mark == "'" and following in _AFTER_AN_APOSTROPHE)

    pieces = []
    for last, token, following in zip(["", *tokens], tokens, [*tokens[1:], ""], strict=False):
        is_joined = is_inside_a_word(last, token) or is_inside_a_word(token, following)
        goes_on = is_joined or token.startswith("##") or _JOINS_THE_LAST.fullmatch(token)
        pieces.append(token.removeprefix("##") if goes_on else f" {token}")
    return pieces


def _decoded(pieces: Iterable[bytes]) -> list[str]:
    """A letter of several bytes may be spread over several pieces. It goes to the last."""
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    return [decoder.decode(piece) for piece in pieces]
