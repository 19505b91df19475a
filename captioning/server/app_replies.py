"""What the page is told about the app: what it offers, and whether its models are ready."""

from collections.abc import Sequence

from typing_extensions import NotRequired, TypedDict

from captioning.figures.views.scales import BrowserScale


class OfferedExample(TypedDict):
    id: str
    title: str
    credit: str
    pair: bool
    thumbnail: str  # a data URL


class OfferedModel(TypedDict):
    name: str
    title: str
    pictures: list[int]  # how many it reads: 1, 2 or either
    maps: Sequence[str]  # its map methods, where it has a choice; the first is the default
    companion: str | None  # the checkpoint that it is compared with


class Limits(TypedDict):
    minutes: int  # for which a public host keeps an upload
    bytes: int
    files: int
    draws: int
    beam: int
    note: int
    models: int


class Suited(TypedDict):
    """The shipped models for each kind of input, the default first."""

    photos: Sequence[str]
    photoPairs: Sequence[str]
    scenePairs: Sequence[str]


class NoiseDefaults(TypedDict):
    gamma: float
    c: float
    draws: int


class Setup(TypedDict):
    scales: dict[str, BrowserScale]
    examples: list[OfferedExample]
    models: list[OfferedModel]
    runs: list[str]
    keptRuns: list[tuple[str, str]]  # the names and titles of the runs that were made on the page, at home
    suited: Suited
    noise: NoiseDefaults
    isWarmingUp: bool
    public: bool
    limits: Limits


class Backbone(TypedDict):
    name: str
    downloaded: int  # bytes
    size: int  # 0 unless it is being downloaded


class Readiness(TypedDict):
    problem: NotRequired[str]  # why a model could not be got ready; empty if all went well
    isWarmingUp: bool
    backbones: list[Backbone]  # those that are being downloaded or loaded
    jobs: dict[str, tuple[int, int]]  # of the requests that were asked about: steps done, and steps in all
    words: dict[str, tuple[str, ...]]  # of those that are with a slow model, and can be stopped: what it has written


class Stopping(TypedDict):
    wasUnderWay: bool
