"""Reads the JUnit report of a user's command. It comes from the cell, so nothing is assumed."""

import math
from contextlib import suppress
from dataclasses import dataclass
from xml.etree import ElementTree

from gpumatrix.diagnosis.logs import clean
from gpumatrix.outcomes import Status

# Worst first. A test that is reported twice, as for an error in its teardown, keeps the worse.
_STATUSES = {"error": Status.RAISED, "failure": Status.WRONG, "skipped": Status.SKIPPED}
_ORDER = [*_STATUSES.values(), Status.PASS]
_NOT_RUN = ("notrun", "disabled")  # GoogleTest and CTest say so in an attribute.


@dataclass(frozen=True)
class Case:
    name: str
    status: Status
    message: str
    detail: str
    seconds: float | None


def _case(element: ElementTree.Element) -> Case:
    name = "::".join(filter(None, (element.get(part) for part in ("classname", "name"))))
    mark = next((found for tag in _STATUSES if (found := element.find(tag)) is not None), None)
    status = Status.SKIPPED if element.get("status") in _NOT_RUN else Status.PASS
    message = detail = ""
    if mark is not None:
        status, detail = _STATUSES[mark.tag], mark.text or ""
        message = mark.get("message") or detail
    seconds = None
    with suppress(ValueError):
        seconds = time if math.isfinite(time := float(element.get("time", ""))) else None
    return Case(clean(" ".join(name.split())) or "unnamed", status, message, detail, seconds)


def cases(text: str) -> list[Case]:
    """Raises ValueError."""
    if "<!DOCTYPE" in text[:4096]:
        raise ValueError("it declares a document type")
    try:
        root = ElementTree.fromstring(text)
    except ElementTree.ParseError as error:
        raise ValueError(str(error)) from None
    worst: dict[str, Case] = {}
    for case in map(_case, root.iter("testcase")):
        both = worst.get(case.name, case), case
        worst[case.name] = min(both, key=lambda each: _ORDER.index(each.status))
    return list(worst.values())
