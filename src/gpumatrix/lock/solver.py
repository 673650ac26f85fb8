"""Asks uv for a resolution, and tells a conflict from a source that let us down."""

import re
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from gpumatrix import storage, versions
from gpumatrix.errors import Unavailable
from gpumatrix.lock import uv
from gpumatrix.lock.lockfile import Pin, parse_pins
from gpumatrix.matrix.model import LATEST

# Wheels for old C libraries come first, so that a lock suits as many base images as it can.
_GLIBCS = ("2.28", "2.39")
_NO_SOLUTION = "No solution found"
_NEEDS_OTHER_PYTHON = re.compile(r"(depends on|requires) Python")
_NO_WHEEL_FOR_PYTHON = re.compile(r"matching Python (ABI|implementation|version) tag")
_SOURCE_FAILED = re.compile(r"was not found in the|\b40[134]\b|network was disabled")
_MISSING_EXTRA = re.compile(r"The package `(.+?)` does not have an extra named `(.+?)`")


class Conflict(Exception):
    """The packages exist, and cannot be installed together or on this Python."""


class NotInSource(Unavailable):
    """The source answered, and lacks something."""


def specifier(package: str, wanted: str) -> str:
    """A requirement for an axis value: a release, a series, a specifier or latest."""
    if wanted == LATEST:
        return package
    if not wanted[0].isdigit():
        return package + wanted
    # NVIDIA's wheels add a build number that nobody quotes: cuDNN 9.19.0 is 9.19.0.56.
    full_length = 4 if package.startswith(("nvidia-", "cuda-toolkit")) else 3
    series = versions.is_numeric(wanted) and len(versions.numbers(wanted)) < full_length
    return f"{package}=={wanted}{'.*' if series else ''}"


@dataclass(frozen=True)
class Solver:
    python: str
    source: uv.Source
    prereleases: bool = False
    overrides: tuple[str, ...] = ()
    constraints: tuple[str, ...] = ()
    preferred: tuple[Pin, ...] = ()  # Kept wherever the requirements allow.

    def newest(self, requirement: str) -> str:
        """The newest release that fits, whatever it depends on."""
        only_here = []
        if not self.source.wheelhouse and self.source.links:
            only_here = ["--no-index"]
        elif not self.source.wheelhouse and self.source.index:
            only_here = [f"--default-index={self.source.index}"]
        fresh = replace(self, preferred=(), constraints=())
        done = fresh._compile([requirement], _GLIBCS[-1], "--no-deps", *only_here)
        if done.returncode:
            raise self._blame_alone(done.stderr)
        if not (found := re.search(r"^[\w.-]+==([\w.+!]+)", done.stdout, re.M)):
            raise Unavailable(f"uv named no release of {requirement}.", done.stdout)
        return found[1]

    def exactly(self, requirements: Sequence[str]) -> tuple[Pin, ...]:
        """These packages alone, whatever they depend on."""
        done = self._compile_for_any_glibc(requirements, "--no-deps")
        if done.returncode:
            raise self._blame_alone(done.stderr)
        with suppress(ValueError):
            return parse_pins(done.stdout)
        # The source lists no hashes, and uv computes one only as it reads a wheel's dependencies.
        found = dict(re.findall(r"^([\w.-]+)==([\w.+!]+)", done.stdout, re.M))
        lines = tuple(f"{name}==={version}" for name, version in found.items())
        return tuple(
            pin for pin in replace(self, overrides=lines).solve(lines) if pin.name in found
        )

    def solve(self, requirements: Sequence[str]) -> tuple[Pin, ...]:
        done = self._compile_for_any_glibc(requirements)
        if done.returncode:
            raise self._blame(requirements, done.stderr)
        if missing := _MISSING_EXTRA.search(done.stderr):
            # uv only warns, and would lock a CPU build for jax[cuda13]==0.5.0.
            raise Conflict(f"{missing[1]} has no extra named {missing[2]}.")
        try:
            return parse_pins(done.stdout)
        except ValueError as error:
            raise Unavailable(f"The source gave what cannot be locked: {error}.") from None

    def _blame(self, requirements: Sequence[str], stderr: str) -> Exception:
        """uv words a missing package like a conflict. Only parts that each resolve can conflict."""
        if _NO_SOLUTION not in stderr or _SOURCE_FAILED.search(stderr) or len(requirements) == 1:
            return self._blame_alone(stderr)
        for requirement in requirements:
            if (alone := self._compile_for_any_glibc([requirement])).returncode:
                return self._blame_alone(alone.stderr)
        return Conflict(uv.complaint(stderr))

    def _blame_alone(self, stderr: str) -> Exception:
        said = uv.complaint(stderr)
        if _NO_SOLUTION not in stderr:
            return Unavailable(f"The package source failed: {said}", stderr)
        # A wheelhouse holds the wheels of one Python: it proves nothing about another.
        no_wheel = _NO_WHEEL_FOR_PYTHON.search(stderr) and not self.source.wheelhouse
        if (no_wheel or _NEEDS_OTHER_PYTHON.search(stderr)) and not _SOURCE_FAILED.search(stderr):
            return Conflict(said)
        return NotInSource(f"The package source lacks a wheel: {said}", stderr)

    def _compile_for_any_glibc(
        self, wanted: Sequence[str], *options: str
    ) -> "subprocess.CompletedProcess[str]":
        done = self._compile(wanted, _GLIBCS[0], *options)
        if done.returncode and re.search("platform tag|no usable wheels", done.stderr):
            return self._compile(wanted, _GLIBCS[1], *options)
        return done

    def _compile(
        self, requirements: Sequence[str], glibc: str, *options: str
    ) -> "subprocess.CompletedProcess[str]":
        with storage.scratch_folder() as folder:
            wanted, output = Path(folder, "in"), Path(folder, "out.txt")
            wanted.write_text("\n".join(requirements))
            bounds = {"overrides": self.overrides, "constraints": self.constraints}
            for kind, lines in bounds.items():
                Path(folder, kind).write_text("\n".join(lines))
            # uv prefers the versions that its output file holds already.
            output.write_text("\n".join(f"{pin.name}=={pin.version}" for pin in self.preferred))
            done = uv.run(
                *("pip", "compile", wanted, f"--output-file={output}"),
                *(f"--{kind}={folder}/{kind}" for kind, lines in bounds.items() if lines),
                *("--generate-hashes", "--no-header", "--no-annotate", "--no-sources"),
                *("--only-binary=:all:", "--no-python-downloads"),
                *(["--prerelease=allow"] if self.prereleases else []),
                *uv.for_platform(self.python, glibc),
                *self.source.arguments(),
                *options,
            )
            done.stdout = output.read_text()
            return done
