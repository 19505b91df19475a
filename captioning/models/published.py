"""A checkpoint on the Hugging Face Hub, named as "hub:OWNER/NAME" or "hub:OWNER/NAME@REVISION".

Only its record and its safetensors file are ever fetched, so nothing of the repository is run.
"""

import json
import os
import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

from captioning.core.checkpoints import (
    METADATA,
    Checkpoint,
    CheckpointSource,
    Metadata,
    damage_reported,
    find_checkpoint,
    load_checkpoint,
    read_metadata,
    save_metadata,
)
from captioning.core.errors import InputError
from captioning.core.privacy import with_each_text, without_paths, without_user

PREFIX = "hub:"
REPOSITORY = r"\w[\w.-]*/\w[\w.-]*"
_SOURCE = re.compile(rf"{PREFIX}(?P<repository>{REPOSITORY})(?:@(?P<revision>\w[\w./-]*))?", re.ASCII)


def names_published(source: object) -> bool:
    return isinstance(source, str | os.PathLike) and os.fspath(source).startswith(PREFIX)


def open_checkpoint(source: CheckpointSource) -> Checkpoint:
    """A shipped name, a folder, or a published checkpoint, whose `source` then names the very commit."""
    if not names_published(source):
        return load_checkpoint(source)
    repository, _ = _repository_and_revision(source)
    folder = folder_of(source)
    try:
        checkpoint = load_checkpoint(folder)
    except InputError as error:
        raise InputError(
            f"{source}: its weights are damaged, here or on the Hub. "
            f"Delete {weights_file(folder).resolve()}, and they will be downloaded again."
        ) from error
    return replace(checkpoint, name=repository.partition("/")[2], source=f"{PREFIX}{repository}@{folder.name}")


def folder_of(source: CheckpointSource) -> Path:
    """A published checkpoint's is in the Hub's cache, is named after its commit, and must not be written to."""
    if not names_published(source):
        return find_checkpoint(source)
    repository, revision = _repository_and_revision(source)
    folder = download(repository, METADATA, revision).parent
    try:
        weights = weights_file(folder)
    except InputError as error:
        cause = str(error).removeprefix(f"{folder / METADATA}: ")
        raise InputError(f"{source}: its {METADATA} is not one that can be used here: {cause}") from error
    download(repository, weights.name, revision=folder.name)  # of the same commit, even if a new one has just come
    return folder


def weights_file(folder: Path) -> Path:
    read_metadata(folder)  # refuses a damaged record, and one of a later format
    with damage_reported(folder / METADATA):
        weights = folder / Path(json.loads((folder / METADATA).read_bytes())["weights"]).name
        if weights.suffix != ".safetensors":
            raise ValueError("the weights that it names are not safetensors")
    return weights


def copy_for_sharing(source: CheckpointSource, folder: Path) -> None:
    """Into a new folder. The model and its fingerprint are the same, but its record tells nothing of this computer."""
    original = folder_of(source)
    folder.mkdir(parents=True)
    for file in (original / METADATA, weights_file(original)):  # and nothing else that lies beside them
        shutil.copyfile(file, folder / file.name)
    save_metadata(_shareable(read_metadata(folder)), folder)


def _shareable(metadata: Metadata) -> Metadata:
    """Training records a folder by its last name, which may still be the user's. An edited record may hold anything."""

    def anonymous(names: str) -> str:
        return without_user(without_paths(names))

    training = with_each_text(metadata.training, without_paths)
    training |= {key: with_each_text(training[key], anonymous) for key in ("from", "scored") if key in training}
    return replace(
        metadata,
        data=[anonymous(name) for name in metadata.data],
        supervision=without_paths(metadata.supervision),
        command=_anonymous_command(metadata.command),
        training=training,
        scores={anonymous(name): with_each_text(scores, without_paths) for name, scores in metadata.scores.items()},
    )


def _anonymous_command(command: str) -> str:
    try:
        words = shlex.split(command)
    except ValueError:  # not one that training wrote
        return ""
    return shlex.join(without_user(without_paths(word)) for word in words)


def download(repository: str, file: str, revision: str | None) -> Path:
    """Without a connection, the client falls back on what is in its cache."""
    from huggingface_hub import errors, hf_hub_download

    source = f"{PREFIX}{repository}"
    try:
        return Path(hf_hub_download(repository, file, revision=revision))
    except errors.GatedRepoError:
        cause = "it is gated. Ask for access on its page, and log in with `hf auth login`."
    except errors.RepositoryNotFoundError:  # the Hub does not say which of the two
        cause = "there is no such repository, or it is private. Check the name, and log in with `hf auth login`."
    except errors.RevisionNotFoundError:
        cause = f"it has no branch, tag or commit {revision}."
    except errors.RemoteEntryNotFoundError:
        cause = f"it holds no {file}, so it is not a whole checkpoint of Caption Lens."
        if file == METADATA:
            cause += f" A transformers model is named as hf:{repository}."
    except Exception as error:  # the client raises network, HTTP and file errors alike
        cause = (
            f"it is not on this computer and could not be downloaded ({type(error).__name__}). "
            "Check the name and the connection."
        )
    raise InputError(f"{source}: {cause}")


def _repository_and_revision(source: CheckpointSource) -> tuple[str, str | None]:
    written = source if isinstance(source, str) else Path(source).as_posix()  # an option may have made it a path
    if not (named := _SOURCE.fullmatch(written)):
        raise InputError(f"{source}: a checkpoint on the Hub is named as hub:OWNER/NAME, or hub:OWNER/NAME@REVISION.")
    return named["repository"], named["revision"]
