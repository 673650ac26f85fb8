"""Reads a framework's own list of operations, in several sandboxes at once."""

from __future__ import annotations

import contextlib
import json
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Sequence

from ..sandbox import START_LIMIT, Died
from . import child
from .lanes import Broken, Lane

_SURVEYORS = 8
_OPERATION_LIMIT = 30.0


def _entry(lane: Lane, key: int, device: str) -> Any:
    """An operation that crashes or hangs as it is looked at is the last one to leave out."""
    with contextlib.suppress(Died):
        return lane.started().call(child.survey, key, device, True, limit=_OPERATION_LIMIT)
    with contextlib.suppress(Died):
        return lane.started().call(child.survey, key, device, False, limit=START_LIMIT)
    return None


def surveyed(lanes: Sequence[Lane], wanted: Sequence[str], device: str) -> list[Any]:
    def share(index: int) -> list[Any]:
        lane = some[index]
        try:
            keys = lane.started().call(child.to_survey, wanted, limit=START_LIMIT)
            return [_entry(lane, key, device) for key in keys[index :: len(some)]]
        except Died as death:
            raise Broken(f"The framework's own list of operations failed. {death}") from None
        finally:
            lane.close()  # Looking may have changed the framework's switches.

    some = lanes[:_SURVEYORS]
    with ThreadPoolExecutor(len(some)) as pool:
        found = [entry for entries in pool.map(share, range(len(some))) for entry in entries]
    return sorted(filter(None, found), key=json.dumps)
