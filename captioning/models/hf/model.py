"""A transformers image-text-to-text model behind the protocol."""

import hashlib
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from cachetools import LRUCache
from PIL import Image

from captioning.core.devices import turn_on
from captioning.core.errors import InputError
from captioning.core.events import notify
from captioning.core.explanation import Explanation
from captioning.core.limits import FIRST_TOKEN_LIMIT, MAX_PROMPT_CHARACTERS, MAX_TOKENS
from captioning.core.occlusion import PIXEL_OCCLUSION, with_cells
from captioning.core.prior import GREY
from captioning.core.protocol import ModelInfo, Query
from captioning.models.hf.decoder import FAMILIES, Context, Decoder, Prompt
from captioning.models.hf.generation import (
    USUAL_TOKEN_LIMIT,
    Answer,
    Detokenizer,
    Word,
    checked_decoder,
    write_with_decoder,
    write_with_generate,
)
from captioning.models.hf.loading import (
    ModelFiles,
    end_tokens_of,
    memory_reported,
    network_and_processor,
    plain_decoding,
)
from captioning.models.hf.maps import METHODS, maps_of, method_named
from captioning.models.hf.prompts import model_inputs, reads_pairs, shrunk
from captioning.models.hf.token_grid import TokenGrid, UnknownTokenGrid

_PICTURES_KEPT = 32  # encoded; more than a batch of `analyze`, whose deletion tests come after its captions
_ANSWERS_KEPT = 2  # each holds the keys and values of a whole prompt


@dataclass(frozen=True)
class _Encoded:
    prompt: Prompt
    token_grid: TokenGrid | None
    why_no_map: str = ""


@dataclass(frozen=True)
class _Written:
    answer: Answer
    context: Context


class HfModel:
    def __init__(
        self,
        files: ModelFiles,
        device: torch.device,
        prompt: str | None = None,
        map: str = "",
        max_tokens: int | None = None,
    ) -> None:
        if prompt is not None and len(prompt) > MAX_PROMPT_CHARACTERS:
            raise InputError(f"A prompt may have {MAX_PROMPT_CHARACTERS:,} characters.")
        if max_tokens is not None and not (isinstance(max_tokens, int) and 1 <= max_tokens <= MAX_TOKENS):
            raise InputError(f"The limit on tokens is a whole number from 1 to {MAX_TOKENS}, not {max_tokens!r}.")
        self._max_tokens = max_tokens or USUAL_TOKEN_LIMIT
        self.network, self.processor = network_and_processor(files, device)
        self.device = device
        self._prompt = prompt
        self._detokenizer = Detokenizer(self.processor.tokenizer, end_tokens_of(self.network, self.processor.tokenizer))
        self._lead = plain_decoding(self.network)
        self._encoded: LRUCache[str, _Encoded] = LRUCache(_PICTURES_KEPT)
        self._written: LRUCache[str, _Written] = LRUCache(_ANSWERS_KEPT)
        self._lock = threading.Lock()  # for both caches, and the network: encoding hooks into it
        self._name = files.name
        with turn_on(device), memory_reported(files.name):
            self._decoder, self._why_no_map = self._our_decoder()

        maps: tuple[str, ...] = ()
        settings = {} if prompt is None else {"prompt": prompt}
        if self._decoder:
            settings["map"] = map or METHODS[0]
            maps = tuple(dict.fromkeys([settings["map"], *METHODS]))
            method_named(maps[0], self._decoder.layers)
        # Runs that were stored under the first limit know their model by a fingerprint without it.
        limit = {"max-tokens": str(self._max_tokens)}
        identity = (files.version, settings if self._max_tokens == FIRST_TOKEN_LIMIT else settings | limit)
        self.info = ModelInfo(
            files.name,
            pictures=1,
            also_pairs=reads_pairs(self.processor),
            fingerprint=hashlib.sha256(repr(identity).encode()).hexdigest(),
            accepts=("caption", "prefix", "hidden") if self._decoder else ("caption", "prefix"),
            maps=maps,
            settings=settings | limit,
            is_slow=True,
        )

    def _our_decoder(self) -> tuple[Decoder | None, str]:
        """Or else why the library's own has to serve."""
        model_type = self.network.config.model_type
        if model_type not in FAMILIES:
            return None, f"we do not know where a {model_type} model puts a picture's tokens"
        images = _images_of(Query((GREY,)))
        if not (checked := checked_decoder(self.network, FAMILIES[model_type], self._inputs(images))):
            why = "our decoder does not give the library's probabilities for this model, so the library's own is used"
            notify(f"{self._name}: {why}. It has no fast maps.")
            return None, why
        decoder, prompt = checked
        self._encoded[GREY.key()] = self._located(prompt, images, decoder)  # every prior needs it
        return decoder, ""

    def run(self, queries: Sequence[Query]) -> list[Explanation]:
        answers = []
        for query in queries:
            with self._lock, turn_on(self.device), memory_reported(self._name):
                query.progress.stop_if_asked()
                answers.append(self._with_map(query, self._decoder) if self._decoder else self._without_map(query))
        return answers

    def _inputs(self, images: Sequence[Image.Image]) -> Any:
        try:
            inputs = model_inputs(self.processor, images, self._prompt)
        except ValueError as error:  # such as a prompt that holds the token of a picture
            raise InputError(f"{self._name} cannot read this prompt and picture: {error}") from None
        return inputs.to(device=self.network.device, dtype=self.network.dtype)

    def _without_map(self, query: Query) -> Explanation:
        inputs = self._inputs(_images_of(query))
        goes_on_from_the_prompt = "input_ids" in inputs and not self.network.config.is_encoder_decoder
        answer = self._started(query, int(inputs["input_ids"][0, -1]) if goes_on_from_the_prompt else None)
        write_with_generate(answer, self.network, inputs, self._lead)
        why = self._why_no_map if query.needs_map else ""
        return self._explanation(answer, self._detokenizer.words_of(answer.tokens), why_no_map=why)

    def _with_map(self, query: Query, decoder: Decoder) -> Explanation:
        method = method_named(query.map or self.info.maps[0], decoder.layers)
        encoded = self._encode(query, decoder)
        written = self._write(query, encoded, decoder)
        answer, token_grid = written.answer, encoded.token_grid
        words = self._detokenizer.words_of(answer.tokens)
        if not (token_grid and words and query.needs_map):
            return self._explanation(answer, words, why_no_map=encoded.why_no_map if query.needs_map else "")

        cells = maps_of(method, decoder, written.context, answer.tokens, words, token_grid, query.progress)
        return with_cells(self._explanation(answer, words), cells, method.description)

    def _encode(self, query: Query, decoder: Decoder) -> _Encoded:
        key = _key_of_pictures(query)
        if known := self._encoded.get(key):
            return known
        images = _images_of(query)
        return self._encoded.setdefault(key, self._located(decoder.encode(self._inputs(images)), images, decoder))

    def _located(self, prompt: Prompt, images: Sequence[Image.Image], decoder: Decoder) -> _Encoded:
        try:
            sizes = [image.size for image in images]
            boxes = decoder.family.token_boxes(self.processor.image_processor, sizes, len(prompt.of_pictures))
            return _Encoded(prompt, TokenGrid(boxes))
        except UnknownTokenGrid as why:
            return _Encoded(prompt, None, str(why))

    def _write(self, query: Query, encoded: _Encoded, decoder: Decoder) -> _Written:
        """Remembered, so that each further map of a caption costs only itself."""
        hidden = np.zeros(len(encoded.prompt.of_pictures), bool)
        if query.hidden is not None:
            if not encoded.token_grid:
                raise InputError(f"No cells can be hidden, because {encoded.why_no_map}.")
            hidden = encoded.token_grid.tokens_under(query.hidden)
        key = repr((_key_of_pictures(query), query.forced_text, bool(query.caption), hidden.tobytes()))
        if known := self._written.get(key):
            return known
        context = decoder.read(encoded.prompt, torch.tensor(hidden)[None])
        answer = self._started(query, int(encoded.prompt.tokens[-1]))
        write_with_decoder(answer, decoder, context)
        return self._written.setdefault(key, _Written(answer, context))

    def _started(self, query: Query, last_of_prompt: int | None) -> Answer:
        forced = self._detokenizer.tokens_of(query.forced_text, last_of_prompt) if query.forced else []
        return Answer(
            self._detokenizer, forced, new_tokens=0 if query.caption else self._max_tokens, progress=query.progress
        )

    def _explanation(self, answer: Answer, words: Sequence[Word], why_no_map: str = "") -> Explanation:
        own = np.array(answer.log_probabilities, np.float32)
        notices = (
            [f"There is no fast map, because {why_no_map}. The slow one is {PIXEL_OCCLUSION}."] if why_no_map else []
        )
        if answer.is_cut_off:
            notices.append(f"The answer was cut off after {self._max_tokens} tokens. --max-tokens sets that limit.")
        return Explanation(
            self.info.name,
            tuple(word.text for word in words),
            np.exp([own[list(word.positions)].sum() for word in words], dtype=np.float32),
            tuple(self._detokenizer.rivals_of(word, answer.tokens, answer.candidates) for word in words),
            answer.is_cut_off,
            tuple(notices),
            raw=self._detokenizer.text_of(answer.tokens),
        )


def _images_of(query: Query) -> list[Image.Image]:
    return [picture.reduced(shrunk) for picture in query.pictures]


def _key_of_pictures(query: Query) -> str:
    return " ".join(picture.key() for picture in query.pictures)
