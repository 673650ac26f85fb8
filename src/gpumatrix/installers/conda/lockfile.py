"""A conda stack's lock: a list for `conda create --file`, with the pip part in comments."""

import re
from dataclasses import dataclass
from functools import cached_property

from gpumatrix import knowledge
from gpumatrix.installers.uv.lockfile import parse_pins, requirements
from gpumatrix.knowledge.frameworks import FRAMEWORKS
from gpumatrix.model.conda import build_of, pin_at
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
        """Another package may bring CUDA to an environment whose framework does not use it."""
        axes = knowledge.axes_of(self.versions, self.package)
        variants = [
            f.conda_variant for f in FRAMEWORKS.values() if self.package in f.conda_packages
        ]
        builds = (build_of(pin) for pin in self.of_form(Form.CONDA) if pin.name in variants)
        is_conda = self.origins.get(self.package) == Form.CONDA
        return {"version": axes["version"]} if is_conda and "cpu" in "".join(builds) else axes


def parse(package: str, text: str) -> Lock:
    packages = []
    for line in re.findall(r"^[^#@\s].*", text, re.M):
        url, _, digest = line.strip().partition("#")
        if not re.fullmatch("[0-9a-f]{32}|[0-9a-f]{64}", digest):
            raise ValueError(f"{line[-60:]!r} is not a package's address with its hash")
        packages.append(pin_at(url, digest))
    wheels = parse_pins("\n".join(re.findall(f"^{_OF_PIP}(.*)", text, re.M)))
    return CondaLock(package, (*packages, *wheels))
