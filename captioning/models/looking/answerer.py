"""SmolVLM-500M (Marafioti et al., 2025), asked questions whose answer is one word.

The picture passes through it once. Its keys and values are kept, so a further question costs only its own few tokens.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from more_itertools import constrained_batches
from PIL import Image
from tokenizers import Tokenizer
from torch import Tensor

from captioning.core.devices import to_device
from captioning.core.eyes import Question
from captioning.models.backbones.backbone import normalised
from captioning.models.backbones.networks import Files, from_folder
from captioning.models.backbones.weights import HubWeights
from captioning.models.hf.attention import KeysAndValues, Pass, use_our_attention

WEIGHTS = HubWeights(
    "HuggingFaceTB/SmolVLM-500M-Instruct",
    "753c1752602b5e739af7a7fa6947a635051897a3",
    {"config.json": "daacbbca6af3c34e", "tokenizer.json": "5ece781dc8d2b2f3", "model.safetensors": "d05b567eeaf534e8"},
)
SIDE = 512
_HALF = (0.5, 0.5, 0.5)
# Its chat template, around the picture's tokens and the question.
_BEFORE_THE_PICTURE = "<|im_start|>User:<fake_token_around_image><global-img>"
_AFTER_THE_PICTURE = "<fake_token_around_image>"
_AFTER_THE_QUESTION = "<end_of_utterance>\nAssistant:"
_TOKENS_AT_ONCE = 256

Memory = list[KeysAndValues]  # for each layer, of the prompt up to the question


class Answerer:
    def __init__(self, files: Files, device: torch.device, dtype: torch.dtype) -> None:
        from transformers import Idefics3ForConditionalGeneration

        self.device = device
        self.dtype = dtype
        whole, _ = from_folder(Idefics3ForConditionalGeneration, files, dtype)
        # Only a few rows of these two tables are ever read. They are published in bfloat16, so nothing is lost.
        self._output_vectors = whole.lm_head.weight.to(device, torch.bfloat16)
        whole.model.text_model.embed_tokens.bfloat16()
        self.network = whole.model.to(device)
        use_our_attention(self.network.text_model)
        self._template_tokenizer = Tokenizer.from_file(files["tokenizer.json"])
        self._tokenizer = Tokenizer.from_file(files["tokenizer.json"])
        self._tokenizer.encode_special_tokens = True  # "<image>" in a caption is only text

    def picture_tokens(self, image: Image.Image) -> Tensor:
        """[tokens, channels]"""
        pixels = normalised([image], SIDE, _HALF, _HALF, self.device)
        cells = self.network.vision_model(pixels.to(self.dtype)).last_hidden_state
        tokens: Tensor = self.network.connector(cells)[0]
        return tokens

    def read(self, picture_tokens: Tensor) -> Memory:
        before, after = (
            self._embedded(self._of_the_template(text)) for text in (_BEFORE_THE_PICTURE, _AFTER_THE_PICTURE)
        )
        tokens = torch.cat([before, picture_tokens, after])
        this_pass = Pass(_causal(len(tokens))[None].to(self.device), earlier=[])
        self.network.text_model(inputs_embeds=tokens[None], use_cache=False, this_pass=this_pass)
        return this_pass.memory

    def answer(self, picture: Memory, questions: Sequence[Question]) -> list[list[float]]:
        ending = self._of_the_template(_AFTER_THE_QUESTION)
        prompts = [self._tokens(question.text) + ending for question in questions]
        batches = constrained_batches(prompts, _TOKENS_AT_ONCE, strict=False)
        states = [state for batch in batches for state in self._last_states(picture, batch)]
        return [self._logits(state, question.answers) for state, question in zip(states, questions, strict=True)]

    def _last_states(self, picture: Memory, prompts: Sequence[list[int]]) -> Tensor:
        """The prompts stand in one row, without padding. Each sees the picture and itself, and no other."""
        start = picture[0][0].shape[2]
        lengths = [len(prompt) for prompt in prompts]
        positions = torch.cat([start + torch.arange(length) for length in lengths])
        allowed = F.pad(torch.block_diag(*map(_causal, lengths)), (start, 0), value=True)

        states: Tensor = self.network.text_model(
            inputs_embeds=self._embedded([token for prompt in prompts for token in prompt])[None],
            position_ids=positions[None].to(self.device),
            use_cache=False,
            this_pass=Pass(allowed[None].to(self.device), picture),
        ).last_hidden_state
        ends = torch.tensor(lengths).cumsum(0) - 1
        return states[0, ends.to(self.device)]

    def _logits(self, state: Tensor, answers: Sequence[str]) -> list[float]:
        first_tokens = to_device([self._tokens(f" {answer}")[0] for answer in answers], self.device)
        return (self._output_vectors[first_tokens].float() @ state.float()).tolist()

    def _embedded(self, tokens: list[int]) -> Tensor:
        vectors: Tensor = self.network.text_model.embed_tokens(to_device(tokens, self.device))
        return vectors.to(self.dtype)

    def _tokens(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def _of_the_template(self, text: str) -> list[int]:
        return list(self._template_tokenizer.encode(text, add_special_tokens=False).ids)


def _causal(length: int) -> Tensor:
    return torch.ones(length, length, dtype=torch.bool).tril()
