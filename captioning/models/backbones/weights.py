"""Where a backbone's weights come from. Each is pinned, so that a name gives the same features for good."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from tqdm import tqdm

from captioning.core.errors import InputError
from captioning.core.events import Progress
from captioning.core.storage import cache_folder

_BLOCK_BYTES = 1 << 20


def bar_reporting_to(progress: Progress) -> type[Any]:
    """The Hub's client takes a class of progress bar. This is the terminal's, and also tells `progress`."""

    class Bar(tqdm):  # type: ignore[type-arg]
        def __init__(self, *arguments: Any, name: str = "", **options: Any) -> None:
            super().__init__(*arguments, **options)  # the client adds a name, which tqdm would refuse
            self._downloaded = options.get("initial", 0)  # tqdm counts nothing where it is not shown

        def update(self, n: float | None = 1) -> bool | None:
            self._downloaded += n or 0
            if self.total:
                progress.reach(int(self._downloaded), int(self.total))
            return super().update(n or 0)

    return Bar


@dataclass(frozen=True)
class HubWeights:
    repository: str
    revision: str  # a commit
    checksums: Mapping[str, str] = field(hash=False)  # each file's name → the start of its SHA-256

    @property
    def files(self) -> list[str]:
        return list(self.checksums)

    def is_cached(self) -> bool:
        from huggingface_hub import try_to_load_from_cache

        paths = (try_to_load_from_cache(self.repository, name, revision=self.revision) for name in self.files)
        return all(isinstance(path, str) for path in paths)

    def download(self, progress: Progress) -> dict[str, str]:
        """A file that is in the cache is found there without the network, as its revision is a commit."""
        from huggingface_hub import hf_hub_download

        fetch = partial(hf_hub_download, self.repository, revision=self.revision, tqdm_class=bar_reporting_to(progress))
        try:
            return {name: fetch(name) for name in self.files}
        except Exception as error:  # the client raises network, HTTP and file errors alike
            raise InputError(
                f"The model {self.repository} is not on this computer and could not be downloaded "
                f"({type(error).__name__}). Connect to the internet and try again, or run "
                f"`hf download {self.repository} --revision {self.revision}` on a connected computer "
                "and copy its ~/.cache/huggingface folder here."
            ) from error


@dataclass(frozen=True)
class TorchvisionWeights:
    architecture: str
    revision: str  # the start of the file's SHA-256, which is also in its name

    @property
    def checksums(self) -> dict[str, str]:
        return {f"{self.architecture}-{self.revision}.pth": self.revision}

    def download(self, progress: Progress) -> dict[str, str]:
        from torch import hub

        (name,) = self.checksums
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

    @property
    def checksums(self) -> dict[str, str]:
        return {}

    def download(self, progress: Progress) -> dict[str, str]:
        return {}


@dataclass(frozen=True)
class WeightsOfParts:
    """Of a backbone that is made of others. Each of those downloads its own."""

    parts: tuple[HubWeights, ...]

    @property
    def revision(self) -> str:
        return hashlib.sha256(" ".join(part.revision for part in self.parts).encode()).hexdigest()


Weights = HubWeights | TorchvisionWeights | NoWeights


def intact_files(weights: Weights, progress: Progress | None = None) -> dict[str, str]:
    """Each file's name → its path. Damaged weights would still load, and give wrong captions."""
    files = weights.download(progress or Progress())
    for name, path in files.items():
        require_intact(Path(path), weights.checksums[name])
    return files


def require_intact(file: Path, checksum: str) -> None:
    """`checksum` is the start of a SHA-256. A file that has passed is read again only after it was written or moved."""
    stored = file.resolve()  # the Hub's cache links to it
    status = stored.stat()
    state = repr((checksum, stored, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    has_passed = cache_folder() / "intact" / hashlib.sha256(state.encode()).hexdigest()
    if has_passed.exists():
        return

    digest = hashlib.sha256()
    with stored.open("rb") as content:
        while block := content.read(_BLOCK_BYTES):
            digest.update(block)
    if not digest.hexdigest().startswith(checksum):
        raise InputError(
            f"{file} is damaged: its checksum is not the published one. Delete {stored}, and it will be downloaded "
            f"again. If you have trained with it, also delete the features in {cache_folder()}."
        )
    with suppress(OSError):  # with a read-only cache, it is read at every start
        has_passed.parent.mkdir(parents=True, exist_ok=True)
        has_passed.touch()
