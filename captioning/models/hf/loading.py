"""From "hf:OWNER/NAME" or a folder to a network and its processor.

Only settings and safetensors are ever fetched, and no code of the model's own is run.
"""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from captioning.core.devices import turn_on
from captioning.core.errors import InputError, cause_of
from captioning.core.pictures import content_key
from captioning.models.backbones.weights import require_intact
from captioning.models.hf.prompts import show_whole_picture_once

PREFIX = "hf:"
_SUFFIXES = (".json", ".safetensors", ".txt", ".model", ".jinja")  # no code, and nothing pickled
_SHA_256 = re.compile("[0-9a-f]{64}")


@dataclass(frozen=True)
class ModelFiles:
    name: str
    folder: Path
    version: str  # the Hub's commit, or a checksum of a local folder


def names_hf_model(source: object) -> bool:
    if not isinstance(source, str | Path):
        return False
    folder = Path(source).expanduser()
    is_saved_model = (folder / "config.json").is_file() and not (folder / "checkpoint.json").exists()
    return str(source).startswith(PREFIX) or is_saved_model


def model_files(source: str) -> ModelFiles:
    """`source` may end in "@REVISION"."""
    written = source.removeprefix(PREFIX)
    folder = Path(written).expanduser()
    if written and folder.is_dir():
        require_supported(folder, source)
        return ModelFiles(folder.resolve().name, folder, _checksum(folder))

    repository, _, revision = written.partition("@")
    if repository.count("/") != 1 or repository.startswith(("/", ".", "~")):
        raise InputError(f"{source}: there is no such folder, and a model on the Hub is named as hf:OWNER/NAME.")
    # The configuration comes first, so that a model which cannot be used costs no gigabytes.
    require_supported(_download(source, repository, revision, ["config.json"]), source)
    folder = _download(source, repository, revision, [f"*{suffix}" for suffix in _SUFFIXES])
    for file in folder.glob("*.safetensors"):
        stored_as = file.resolve().name
        if _SHA_256.fullmatch(stored_as):  # the Hub's cache names it so, on systems that have links
            require_intact(file, stored_as)
    return ModelFiles(repository.partition("/")[2], folder, version=folder.name)


def require_supported(folder: Path, source: str) -> None:
    from transformers import MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING, AutoConfig  # slow to import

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
    from transformers import AutoModelForImageTextToText, AutoProcessor  # slow to import

    if (files.folder / "adapter_config.json").exists():  # the base model would answer in its place
        raise InputError(
            f"{files.name}: it holds an adapter, such as LoRA, which is not applied here. Merge it into the weights "
            "with PEFT's `merge_and_unload()`, and save the result in a new folder."
        )
    # A processor without bfloat16 would emulate it, and one with it gains nothing on a single token.
    dtype = torch.float32 if device.type == "cpu" else "auto"
    try:
        processor = AutoProcessor.from_pretrained(files.folder, trust_remote_code=False)
        network, report = AutoModelForImageTextToText.from_pretrained(
            files.folder, dtype=dtype, trust_remote_code=False, use_safetensors=True, output_loading_info=True
        )
    except MemoryError:
        raise
    except Exception as error:  # each architecture fails in its own way
        raise InputError(f"{files.name}: it cannot be loaded ({cause_of(error)}).") from None
    if missing := sorted(report["missing_keys"]):  # transformers would fill them with random numbers
        raise InputError(f"{files.name}: its files lack {len(missing)} of its weights, such as {missing[0]}.")
    if not (hasattr(processor, "image_processor") and hasattr(processor, "tokenizer")):
        raise InputError(f"{files.name}: its processor is missing. Save it there with `processor.save_pretrained`.")
    show_whole_picture_once(processor.image_processor)
    with turn_on(device):
        return network.to(device).eval().requires_grad_(False), processor


def end_tokens_of(network: Any, tokenizer: Any) -> set[int]:
    """Models name them in different places, as one number or as several. BLIP ends with its separator."""
    named = [network.generation_config.eos_token_id, tokenizer.eos_token_id, tokenizer.sep_token_id]
    return {int(token) for tokens in named if tokens is not None for token in torch.tensor(tokens).flatten()}
