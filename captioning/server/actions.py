"""Answers the page: {action, …} → that action's reply."""

import logging
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, get_type_hints

from pydantic import ValidationError

from captioning.core.errors import InputError, cause_of
from captioning.core.progress import listening
from captioning.core.watching import Watcher, stop_if_asked, watched
from captioning.server import (
    app_actions,
    case_actions,
    demo_actions,
    playground_actions,
    run_actions,
    step_actions,
    upload_actions,
)
from captioning.server.registry import Registry
from captioning.server.request_limiter import Lane, RequestLimiter

Reply = Mapping[str, Any]
Function = Callable[[Registry, Any], Reply]

_LONGEST_JOB_NAME = 64


class Action(NamedTuple):
    function: Function
    request_type: Any  # as its second argument declares it
    lane: Lane


_BY_LANE: dict[Lane, tuple[Function, ...]] = {
    "models": (
        case_actions.preview,
        demo_actions.own_pictures,
        case_actions.explain,
        case_actions.noise,
        case_actions.deletion_test,
        case_actions.named_maps,
        case_actions.figure,
        playground_actions.things,
        playground_actions.sweep,
        run_actions.export_run,
        step_actions.pair_steps,
        step_actions.photo_steps,
        step_actions.raf_rounds,
    ),
    "runs": (
        upload_actions.plan_run,
        upload_actions.upload_run,
        upload_actions.add_predictions,
        upload_actions.judge_again,
    ),
    "page": (
        app_actions.setup,
        app_actions.readiness,
        app_actions.stop,
        run_actions.open_run,
        run_actions.rank,
        run_actions.open_case,
        upload_actions.delete_run,
        run_actions.note_key,
        run_actions.read_notes,
        run_actions.edit_notes,
        run_actions.import_notes,
    ),
}
ACTIONS = {
    function.__name__: Action(function, get_type_hints(function)["request"], lane)
    for lane, functions in _BY_LANE.items()
    for function in functions
}


async def answer(registry: Registry, limiter: RequestLimiter, sent: Any) -> Reply:
    """The reply, or {"error": a message}. A request may name a `job`, by which `readiness` tells how far it is."""
    name = sent.get("action") if isinstance(sent, dict) else None
    if not isinstance(name, str) or name not in ACTIONS:
        return {"error": "The app does not know that request. Reload the page."}
    action, request_type, lane = ACTIONS[name]
    try:
        request = request_type.model_validate(sent)
    except ValidationError as error:
        return {"error": f"The request cannot be used ({cause_of(error)})."}
    job = str(sent.get("job", ""))[:_LONGEST_JOB_NAME]

    watcher = registry.watchers[job] = Watcher()

    def work() -> Reply:
        with listening(lambda done, total: registry.jobs.put(job, (done, total))), watched(watcher):
            stop_if_asked()
            return action(registry, request)

    try:
        return await limiter.run(lane, work)
    except InputError as error:
        return {"error": str(error)}
    except Exception:
        logging.getLogger(__name__).exception("A request failed")
        return {"error": "The app could not answer that request. The server's log has the details."}
    finally:
        registry.watchers.pop(job, None)
