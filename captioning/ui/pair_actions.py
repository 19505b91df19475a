"""Tells the page which of two files is the before picture, by the rule that also pairs a run's uploads."""

from pydantic import BaseModel
from typing_extensions import TypedDict

from captioning.ui.pairing import before_first
from captioning.ui.registry import Registry


class OrderRequest(BaseModel):
    names: tuple[str, str]


class PairOrder(TypedDict):
    before: int  # positions among the names
    after: int


def order_pair(_registry: Registry, request: OrderRequest) -> PairOrder:
    before, after = before_first(*request.names)
    return PairOrder(before=before, after=after)
