"""A Python stack's lock: hashed requirements, for `pip install --no-deps`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from gpumatrix import knowledge
from gpumatrix.model import locations
from gpumatrix.model.lock import Form, Lock, Pin

_PIN = re.compile(
    r"(?P<name>[a-z0-9][a-z0-9-]*)(?:==(?P<version>[\w.+!]+)| @ (?P<url>\S+))"
    r"(?P<hashes>(?: --hash=\w+:[0-9a-f]+)*)"
    r"(?: +# version (?P<release>[\w.+!]+)(?:, from (?P<revision>\S+))?)?",
    re.ASCII,
)
_NO_BINARY = "--no-binary "
_UNKNOWN = "unknown"


@dataclass(frozen=True)
class WheelLock(Lock):
    mixable: ClassVar[bool] = True

    @property
    def text(self) -> str:
        return requirements(self.pins)

    @cached_property
    def axes(self) -> dict[str, str]:
        return knowledge.axes_of(self.versions, self.package)


def form_of(url: str) -> Form:
    return Form.READY if locations.file_name(url).endswith(".whl") else Form.SOURCE


def _text(pin: Pin) -> str:
    wanted = f"{pin.name} @ {pin.url}" if pin.url else f"{pin.name}=={pin.version}"
    text = " \\\n    --hash=".join([wanted, *pin.hashes])
    if pin.url:
        text += f"  # version {pin.version or _UNKNOWN}"
        return f"{text}, from {pin.revision}\n" if pin.revision else f"{text}\n"
    return f"{_NO_BINARY}{pin.name}\n{text}\n" if pin.form == Form.SOURCE else f"{text}\n"


def requirements(pins: Iterable[Pin]) -> str:
    return "".join(map(_text, pins))


def parse_pins(text: str) -> tuple[Pin, ...]:
    """Raises ValueError at a line that is not an exact, hashed pin."""
    lines = [line.strip() for line in re.sub(r"\s*\\\r?\n\s*", " ", text).splitlines()]
    built = {line.removeprefix(_NO_BINARY) for line in lines if line.startswith(_NO_BINARY)}
    pins = []
    for line in lines:
        if not line or line.startswith(("#", _NO_BINARY)):
            continue
        if not ((found := _PIN.fullmatch(line)) and (found["hashes"] or found["url"])):
            raise ValueError(f"{line[:60]!r} is not an exact version with hashes")
        name, hashes = found["name"], tuple(sorted(found["hashes"].split(" --hash=")[1:]))
        if url := found["url"]:
            version = (found["release"] or "").removesuffix(_UNKNOWN)
            pins.append(Pin(name, version, hashes, form_of(url), url, found["revision"] or ""))
        else:
            form = Form.SOURCE if name in built else Form.READY
            pins.append(Pin(name, found["version"], hashes, form))
    return tuple(pins)


def parse(package: str, text: str) -> Lock:
    return WheelLock(package, parse_pins(text))
