"""From "hf:OWNER/NAME" or a folder to a network and its processor.

Only settings and safetensors are ever fetched, and no code of the model's own is run.
"""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from captioning.core.devices import turn_on
from captioning.core.errors import InputError, cause_of
from captioning.core.pictures import content_key
from captioning.models.backbones.weights import require_intact
from captioning.models.hf.prompts import PlainProcessor, show_whole_picture_once

PREFIX = "hf:"
_SUFFIXES = (".json", ".safetensors", ".txt", ".model", ".jinja")  # no code, and nothing pickled
_CONFIG, _ADAPTER, _ADAPTER_WEIGHTS = "config.json", "adapter_config.json", "adapter_model.safetensors"
_TOKEN_SETTINGS = ("bos_token_id", "eos_token_id", "pad_token_id", "decoder_start_token_id")
_ROWS_AT_ONCE = 8192  # of the language head, in float32
_SHA_256 = re.compile("[0-9a-f]{64}")


@dataclass(frozen=True)
class ModelFiles:
    name: str
    folder: Path
    version: str  # the Hub's commit, or a checksum of a local folder
    adapter: Path | None = None  # the folder of one that lies apart from the weights that it adapts


def names_hf_model(source: object) -> bool:
    if not isinstance(source, str | Path):
        return False
    folder = Path(source).expanduser()
    is_saved_model = any((folder / name).is_file() for name in (_CONFIG, _ADAPTER))
    return str(source).startswith(PREFIX) or (is_saved_model and not (folder / "checkpoint.json").exists())


def model_files(source: str) -> ModelFiles:
    """`source` may end in "@REVISION". An adapter without weights beside it brings the model that it names."""
    files = _files_of(source)
    if not _is_only_an_adapter(files.folder):
        return files
    try:
        settings = json.loads((files.folder / _ADAPTER).read_bytes())
        base_source = "@".join(filter(None, [settings["base_model_name_or_path"], settings.get("revision")]))
        base = _files_of(base_source)
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{source}: the model that its {_ADAPTER} names cannot be used. {cause_of(error)}") from None
    return ModelFiles(files.name, base.folder, f"{base.version}+{files.version}", adapter=files.folder)


def _is_only_an_adapter(folder: Path) -> bool:
    return (folder / _ADAPTER).is_file() and not any(folder.glob("model*.safetensors"))


def _files_of(source: str) -> ModelFiles:
    written = source.removeprefix(PREFIX)
    folder = Path(written).expanduser()
    if written and folder.is_dir():
        require_supported(folder, source)
        _require_safetensors(folder, source)
        return ModelFiles(folder.resolve().name, folder, _checksum(folder))

    repository, _, revision = written.partition("@")
    if repository.count("/") != 1 or repository.startswith(("/", ".", "~")):
        raise InputError(f"{source}: there is no such folder, and a model on the Hub is named as hf:OWNER/NAME.")
    # The configuration comes first, so that a model which cannot be used costs no gigabytes.
    require_supported(_download(source, repository, revision, [_CONFIG, _ADAPTER]), source)
    folder = _download(source, repository, revision, [f"*{suffix}" for suffix in _SUFFIXES])
    _require_safetensors(folder, source)
    for file in folder.glob("*.safetensors"):
        stored_as = file.resolve().name
        if _SHA_256.fullmatch(stored_as):  # the Hub's cache names it so, on systems that have links
            require_intact(file, stored_as)
    return ModelFiles(repository.partition("/")[2], folder, version=folder.name)


def _require_safetensors(folder: Path, source: str) -> None:
    has_weights = (
        (folder / _ADAPTER_WEIGHTS).is_file() if (folder / _ADAPTER).is_file() else any(folder.glob("*.safetensors"))
    )
    if not has_weights:
        name = source.removeprefix(PREFIX).partition("@")[0]
        raise InputError(
            f"{source}: it has no weights as .safetensors, and a .bin file is never opened here, as it can hold code. "
            "If you trust it, convert it in Python, and name the new folder: "
            f"AutoModelForImageTextToText.from_pretrained({name!r}).save_pretrained('NEW'). "
            "Then copy its other files, such as the tokenizer's, into NEW."
        )


def require_supported(folder: Path, source: str) -> None:
    from transformers import MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING, AutoConfig  # slow to import

    if (folder / _ADAPTER).is_file() and not (folder / _CONFIG).is_file():
        return  # the model that it names is checked instead
    try:
        config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
    except Exception as error:  # each architecture checks its configuration in its own way
        if "trust_remote_code" in str(error):
            raise InputError(f"{source}: it needs code from its own repository, which is never run here.") from None
        raise InputError(f"{source}: its config.json cannot be used ({cause_of(error)}).") from None
    if type(config) not in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
        raise InputError(f"{source}: a {config.model_type} model does not turn pictures and text into text.")


def _download(source: str, repository: str, revision: str, patterns: list[str]) -> Path:
    """Without a connection, the client falls back on what is in its cache."""
    from huggingface_hub import snapshot_download

    try:
        # Subfolders hold exports for other runtimes.
        folder = snapshot_download(
            repository, revision=revision or None, allow_patterns=patterns, ignore_patterns=["*/*"]
        )
    except Exception as error:  # the client raises network, HTTP and file errors alike
        raise InputError(
            f"{source}: it is not on this computer and could not be downloaded ({type(error).__name__}). "
            "Check the name and the connection; a gated model also needs `hf auth login`."
        ) from None
    return Path(folder)


def _checksum(folder: Path) -> str:
    files = sorted(path for path in folder.iterdir() if path.suffix in _SUFFIXES and path.is_file())
    return hashlib.sha256(" ".join(map(content_key, files)).encode()).hexdigest()


def network_and_processor(files: ModelFiles, device: torch.device) -> tuple[Any, Any]:
    from transformers import AutoModelForImageTextToText  # slow to import

    # A processor without bfloat16 would emulate it, and one with it gains nothing on a single token.
    dtype = torch.float32 if device.type == "cpu" else "auto"
    try:
        processor = _processor_of(files)
        # An adapter that lies beside the weights is put in by this call too.
        network, report = AutoModelForImageTextToText.from_pretrained(
            files.folder, dtype=dtype, trust_remote_code=False, use_safetensors=True, output_loading_info=True
        )
        if files.adapter:
            of_the_adapter = network.load_adapter(str(files.adapter))
            report["missing_keys"] = {*report["missing_keys"], *getattr(of_the_adapter, "missing_keys", ())}
    except MemoryError:
        raise
    except Exception as error:  # each architecture fails in its own way
        raise InputError(f"{files.name}: it cannot be loaded ({cause_of(error)}).") from None
    if missing := sorted(report["missing_keys"]):  # transformers would fill them with random numbers
        raise InputError(f"{files.name}: its files lack {len(missing)} of its weights, such as {missing[0]}.")
    if files.adapter or (files.folder / _ADAPTER).is_file():
        _require_adapted(network, files.name)
    show_whole_picture_once(processor.image_processor)
    if network.dtype != torch.float32:
        give_logits_in_float32(network)
    with turn_on(device), memory_reported(files.name):
        return network.to(device).eval().requires_grad_(False), processor


def _processor_of(files: ModelFiles) -> Any:
    from transformers import AutoImageProcessor, AutoProcessor, AutoTokenizer

    has_its_own = files.adapter and any(files.adapter.glob("*processor_config.json"))
    folder = files.adapter if has_its_own else files.folder
    processor = AutoProcessor.from_pretrained(folder, trust_remote_code=False)
    if hasattr(processor, "image_processor") and hasattr(processor, "tokenizer"):
        return processor
    parts = (part.from_pretrained(folder, trust_remote_code=False) for part in (AutoImageProcessor, AutoTokenizer))
    return PlainProcessor(*parts)


def _require_adapted(network: Any, name: str) -> None:
    """LoRA's second matrices start at 0. If they are still 0, the base model would answer."""
    second_matrices = [weights for key, weights in network.named_parameters() if "lora_B" in key]
    if not getattr(network, "peft_config", None) or (
        second_matrices and not any(each.any() for each in second_matrices)
    ):
        raise InputError(f"{name}: its adapter changes nothing. It is untrained, or is for other layers than these.")


def give_logits_in_float32(network: Any) -> None:
    """A logit of 20 in bfloat16 is only good to 0.06, which would move a probability by 6%."""
    head = network.get_output_embeddings()
    if type(head) is not torch.nn.Linear:
        return

    def in_float32(states: torch.Tensor) -> torch.Tensor:
        logits = torch.cat([states.float() @ rows.float().T for rows in head.weight.split(_ROWS_AT_ONCE)], -1)
        return logits if head.bias is None else logits + head.bias

    head.forward = in_float32  # type: ignore[assignment,method-assign]


@contextmanager
def memory_reported(name: str) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if not (isinstance(error, torch.OutOfMemoryError) or "out of memory" in str(error)):  # Apple's is no such type
            raise
        raise InputError(
            f"{name}: the GPU has too little free memory for it. Close what else uses the GPU, choose a smaller "
            "model, or run it on the processor with --device cpu."
        ) from None


def plain_decoding(network: Any) -> list[int]:
    """Drops the model's own rules, which could sample or bend its probabilities. Returns any forced first token."""
    from transformers import GenerationConfig

    own = network.generation_config
    forced = getattr(own, "forced_bos_token_id", None)
    network.generation_config = GenerationConfig(**{name: getattr(own, name, None) for name in _TOKEN_SETTINGS})
    return [] if forced is None else [forced]


def end_tokens_of(network: Any, tokenizer: Any) -> set[int]:
    """Models name them in different places, as one number or as several. BLIP ends with its separator."""
    named = [network.generation_config.eos_token_id, tokenizer.eos_token_id, tokenizer.sep_token_id]
    return {int(token) for tokens in named if tokens is not None for token in torch.tensor(tokens).flatten()}
