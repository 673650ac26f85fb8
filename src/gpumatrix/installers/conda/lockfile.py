"""A conda stack's lock: a list for `conda create --file`, with the pip part in comments."""

import re
from dataclasses import dataclass
from functools import cached_property

from gpumatrix import knowledge
from gpumatrix.installers.uv.lockfile import parse_pins, requirements
from gpumatrix.model.conda import pin_at
from gpumatrix.model.lock import Form, Lock

_OF_PIP = "# pip: "


@dataclass(frozen=True)
class CondaLock(Lock):
    @property
    def format(self) -> int:
        return 2

    @property
    def text(self) -> str:
        urls = (f"{p.url}#{p.hashes[0].partition(':')[2]}\n" for p in self.of_form(Form.CONDA))
        wheels = requirements(self.of_form(Form.READY, Form.SOURCE)).splitlines(keepends=True)
        return "".join(["@EXPLICIT\n", *urls, *(_OF_PIP + line for line in wheels)])

    @cached_property
    def versions(self) -> dict[str, str]:
        """Where both have a package, pip's takes the place of conda's."""
        pins = *self.of_form(Form.CONDA), *self.of_form(Form.READY, Form.SOURCE)
        return dict(sorted({pin.name: pin.version for pin in pins if pin.version}.items()))

    @cached_property
    def axes(self) -> dict[str, str]:
        return knowledge.axes_of(self.versions, self.package)


def parse(package: str, text: str) -> Lock:
    packages = []
    for line in re.findall(r"^[^#@\s].*", text, re.M):
        url, _, digest = line.strip().partition("#")
        if not re.fullmatch("[0-9a-f]{32}|[0-9a-f]{64}", digest):
            raise ValueError(f"{line[-60:]!r} is not a package's address with its hash")
        packages.append(pin_at(url, digest))
    wheels = parse_pins("\n".join(re.findall(f"^{_OF_PIP}(.*)", text, re.M)))
    return CondaLock(package, (*packages, *wheels))
