"""What the playground can ask, beyond a case's own explanation."""

from typing import cast

from captioning.server.registry import Registry
from captioning.server.run_replies import Sweep, SweepPoint, Things
from captioning.server.run_requests import SweepRequest, ThingsRequest


def things(registry: Registry, request: ThingsRequest) -> Things:
    from captioning.runs.playground import things_in  # numba is slow to import

    return Things(things=things_in(request.seed))


def sweep(registry: Registry, request: SweepRequest) -> Sweep:
    from captioning.runs import playground

    order = playground.SceneSpec(**request.scene.model_dump())
    points = playground.sweep(registry.model(request.model, pictures=2), order)
    return Sweep(points=cast(list[SweepPoint], points))
