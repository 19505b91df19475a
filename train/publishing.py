"""`train publish`: a checkpoint and its model card go to the Hugging Face Hub."""

import re
import tempfile
from pathlib import Path

from huggingface_hub import HfApi, ModelInfo
from huggingface_hub.errors import HfHubHTTPError, RepositoryNotFoundError

from captioning.core.checkpoints import METADATA, read_metadata
from captioning.core.errors import InputError, cause_of
from captioning.models.published import PREFIX, REPOSITORY, copy_for_sharing, download
from captioning.models.registry import load_trained
from train.model_card import CARD, is_as_written, model_card

_OF_A_NEW_REPOSITORY = {".gitattributes"}
_ADVICE = {401: "Log in with `hf auth login`.", 403: "Your token must be allowed to write to this owner's models."}


def stage(source: str, repository: str, licence: str | None, folder: Path) -> str:
    """Writes all that would be uploaded into a new folder. Returns the model's fingerprint."""
    if not re.fullmatch(REPOSITORY, repository, re.ASCII):
        raise InputError(f"{repository}: a place on the Hub is named as OWNER/NAME, in letters, digits and - _ or .")
    if folder.exists():
        raise InputError(f"{folder} exists. Name a new folder.")
    fingerprint = _fingerprint_of(source)  # which also refuses a checkpoint that nobody could load
    copy_for_sharing(source, folder)
    (folder / CARD).write_bytes(model_card(read_metadata(folder), repository, fingerprint, licence).encode())
    return fingerprint


def publish(source: str, repository: str, licence: str | None, *, public: bool, replace: bool) -> str:
    """Returns what to tell the user. An existing repository is never made public, as its history would be too."""
    hub = HfApi()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "checkpoint")
        fingerprint = stage(source, repository, licence, folder)
        try:
            before = _found_or_created(hub, repository, public=public)
            if not (before.private or public):
                raise InputError(f"{repository} is public, so anyone could download this model. If so, add --public.")
            if not replace:
                _require_free(before, fingerprint)
            commit = hub.upload_folder(
                repo_id=before.id,
                folder_path=folder,
                commit_message=f"Publish the checkpoint {fingerprint[:12]}",
                delete_patterns="weights-*.safetensors",
                parent_commit=before.sha,  # the Hub refuses it if someone has written there since we looked
            )
        except InputError:
            raise
        except HfHubHTTPError as error:
            status = error.response.status_code
            cause = " ".join((error.server_message or f"status {status}").split())
            raise InputError(f"The Hub refused {repository} ({cause}). {_ADVICE.get(status, '')}".strip()) from None
        except Exception as error:  # the client raises network, file and validation errors alike
            raise InputError(f"{repository} could not be published ({cause_of(error)}).") from None

    who = "It is private. You can make it public in its settings there." if before.private else "It is public."
    name = f"{PREFIX}{before.id}"
    return f"{hub.endpoint}/{before.id}\n{who}\nLoad it as {name}, or this very version as {name}@{commit.oid}"


def _found_or_created(hub: HfApi, repository: str, *, public: bool) -> ModelInfo:
    try:
        return hub.model_info(repository)
    except RepositoryNotFoundError:
        hub.create_repo(repository, private=not public)
        return hub.model_info(repository)


def _require_free(found: ModelInfo, fingerprint: str) -> None:
    """It is free if it is empty, or holds the same model with a card that nobody has edited."""
    files = sorted({file.rfilename for file in found.siblings or ()} - _OF_A_NEW_REPOSITORY)
    if not files:
        return
    advice = "Nothing was uploaded. Name another repository, or add --replace."
    if METADATA not in files:
        raise InputError(f"{found.id} holds something else, such as {files[0]}. {advice}")
    try:
        theirs = _fingerprint_of(f"{PREFIX}{found.id}@{found.sha}")
    except InputError as error:
        raise InputError(f"{error} {advice}") from None
    if theirs != fingerprint:
        raise InputError(f"{found.id} holds another checkpoint. {advice}")
    if CARD in files and not is_as_written(download(found.id, CARD, found.sha).read_bytes().decode(errors="replace")):
        raise InputError(f"{found.id} holds this checkpoint, with a card that was edited since. {advice}")


def _fingerprint_of(source: str) -> str:
    return str(load_trained(source).info.fingerprint)
