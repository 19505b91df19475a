"""The page's own requests. Each feature has a router, with its requests, replies and handlers together."""

from collections.abc import AsyncIterator, Sequence

from fastapi import APIRouter, Depends, HTTPException, Request, params

from captioning.core.errors import InputError
from captioning.server.queues import Queues
from captioning.server.registry import Registry
from captioning.server.routes import (
    check,
    explain,
    files,
    notes,
    own_runs,
    pictures,
    playground,
    raf,
    runs,
    status,
    steps,
)

PREFIX = "/lens_api"
FEATURES = (status, pictures, explain, check, steps, raf, playground, runs, notes, own_runs, files)


def page_router(registry: Registry, queues: Queues, guards: Sequence[params.Depends] = ()) -> APIRouter:
    async def for_this_app(http: Request) -> AsyncIterator[None]:
        http.state.registry, http.state.queues = registry, queues
        try:
            yield
        except InputError as error:
            raise HTTPException(400, registry.message_of(error)) from None

    router = APIRouter(prefix=PREFIX, dependencies=[*guards, Depends(for_this_app)])
    for feature in FEATURES:
        router.include_router(feature.router)
    return router
