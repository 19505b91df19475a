"""Where a backbone's weights come from. Each is pinned, so that a name gives the same features for good."""

import hashlib
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from captioning.backbones.progress import DownloadBar
from captioning.core.errors import InputError


@dataclass(frozen=True)
class HubWeights:
    repository: str
    revision: str  # a commit
    files: tuple[str, ...]

    def download(self) -> dict[str, str]:
        """A file that is in the cache is found there without the network, as its revision is a commit."""
        from huggingface_hub import hf_hub_download

        fetch = partial(hf_hub_download, self.repository, revision=self.revision, tqdm_class=DownloadBar)
        try:
            return {name: fetch(name) for name in self.files}
        except Exception as error:  # the client raises network, HTTP and file errors alike
            raise InputError(
                f"The backbone {self.repository} is not on this computer and could not be downloaded "
                f"({type(error).__name__}). Connect to the internet and try again, or run "
                f"`hf download {self.repository} --revision {self.revision}` on a connected computer "
                "and copy its ~/.cache/huggingface folder here."
            ) from error


@dataclass(frozen=True)
class TorchvisionWeights:
    architecture: str
    revision: str  # the start of the file's SHA-256, which is also in its name

    def download(self) -> dict[str, str]:
        from torch import hub

        name = f"{self.architecture}-{self.revision}.pth"
        path = Path(hub.get_dir(), "checkpoints", name)  # where torchvision itself keeps it
        try:
            if not path.is_file():
                path.parent.mkdir(parents=True, exist_ok=True)
                hub.download_url_to_file(f"https://download.pytorch.org/models/{name}", str(path), self.revision)
        except (OSError, RuntimeError) as error:
            raise InputError(
                f"The weights of {self.architecture} could not be downloaded ({error}). Connect to the internet and "
                "try again, or copy ~/.cache/torch from a computer that has them."
            ) from error
        return {name: str(path)}


@dataclass(frozen=True)
class NoWeights:
    revision: str = "none"

    def download(self) -> dict[str, str]:
        return {}


@dataclass(frozen=True)
class WeightsOfParts:
    """Of a backbone that is made of others. Each of those downloads its own."""

    parts: tuple[HubWeights, ...]

    @property
    def revision(self) -> str:
        return hashlib.sha256(" ".join(part.revision for part in self.parts).encode()).hexdigest()


Weights = HubWeights | TorchvisionWeights | NoWeights
