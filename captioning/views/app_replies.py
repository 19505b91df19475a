"""What the page is told about the app: what it offers, and whether its models are ready."""

from typing_extensions import TypedDict

from captioning.views.scales import BrowserScale


class OfferedExample(TypedDict):
    id: str
    title: str
    credit: str
    pair: bool
    thumbnail: str


class OfferedModel(TypedDict):
    name: str
    title: str
    description: str  # its title, spelt out
    pairs: bool
    hasCompanion: bool  # another checkpoint that it is compared with


class Limits(TypedDict):
    bytes: int
    files: int
    draws: int
    beam: int
    note: int
    models: int


class Setup(TypedDict):
    scales: dict[str, BrowserScale]
    examples: list[OfferedExample]
    models: list[OfferedModel]
    runs: list[str]
    public: bool
    limits: Limits


class Backbone(TypedDict):
    name: str
    downloaded: int  # bytes
    size: int  # 0 unless it is being downloaded


class Readiness(TypedDict):
    isWarmingUp: bool
    backbones: list[Backbone]  # those that are being downloaded or loaded
