"""From a stack's axes to its lock."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import Requirement

from gpumatrix import knowledge, storage, versions
from gpumatrix.frameworks import FRAMEWORKS
from gpumatrix.frameworks.base import Origin
from gpumatrix.lock import uv
from gpumatrix.lock.lockfile import Lock, LockFolder, Pin
from gpumatrix.lock.solver import Conflict, NotInSource, Solver
from gpumatrix.matrix.model import DEFAULT, LATEST, NONE, Stack


@dataclass(frozen=True)
class Start:
    """What a resolution keeps: these pins wherever it can, and the framework's release."""

    pins: tuple[Pin, ...] = ()
    release: str = ""


NOWHERE = Start()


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


def cudnn_package(cuda: str) -> str:
    return f"nvidia-cudnn-cu{versions.shorten(cuda, 1)}"


def source_of(stack: Stack, lock: Lock, wheelhouse: Path | None) -> uv.Source:
    links = () if stack.index else FRAMEWORKS[stack.framework].links(lock.versions)
    return uv.Source(wheelhouse, stack.index, links)


def ensure_lock(
    stack: Stack, locks: LockFolder, wheelhouse: Path | None, start: Start = NOWHERE
) -> Lock:
    """The stack's lock, resolved now if there is none. Raises Conflict or Unavailable."""
    if lock := locks.read(stack):
        return lock
    with storage.exclusive(str(locks.path(stack))):
        if not (lock := locks.read(stack)):
            lock = resolve(stack, wheelhouse, start)
            locks.write(stack, lock)
        return lock


def resolve(stack: Stack, wheelhouse: Path | None, start: Start = NOWHERE) -> Lock:
    """Try each origin until one has a build for the stack's CUDA."""
    if start.release:
        stack = replace(stack, version=start.release)
    *earlier, last = FRAMEWORKS[stack.framework].origins(stack)

    def attempt(origin: Origin) -> Lock:
        source = uv.Source(wheelhouse, stack.index, origin.links)
        return _resolve_from(stack, origin, Solver(stack.python, source, preferred=start.pins))

    for origin in earlier:
        try:
            return attempt(origin)
        except NotInSource:
            continue
    return attempt(last)


def _release(stack: Stack, origin: Origin, solver: Solver) -> str:
    """The release is fixed first, so that no conflict makes uv slide back to an older one."""
    solver = replace(solver, prereleases=bool(stack.index))
    wanted = FRAMEWORKS[stack.framework].wanted_version(stack)
    if not wanted.startswith(LATEST):
        return solver.newest(specifier(origin.package, wanted))
    version = solver.newest(origin.package)
    for _ in range(int(wanted.partition("-")[2] or 0)):
        version = solver.newest(f"{origin.package}<{versions.shorten(version, 2)}.dev0")
    return version


def _resolve_from(stack: Stack, origin: Origin, solver: Solver) -> Lock:
    framework = FRAMEWORKS[stack.framework]
    version = _release(stack, origin, solver)
    if solver.source.wheelhouse:
        version = _variant_in_wheelhouse(version, origin, solver)
    solver = replace(solver, prereleases=not versions.is_numeric(version.partition("+")[0]))
    own = framework.requirements(stack, origin, version)
    plain = Lock(origin.package, solver.solve(own))
    _check_cuda(stack, plain)

    # The user's choice of a package replaces the range that we added for it, not the framework's.
    chosen = {name: wanted for name, wanted in stack.packages if wanted != NONE}
    needed = [own[0], *(line for line in own[1:] if Requirement(line).name not in chosen)]
    needed += [_requirement(name, wanted, solver) for name, wanted in chosen.items()]
    needed += _toolkit(stack, plain)
    if stack.cudnn != DEFAULT and stack.uses_wheels:
        if not knowledge.wheel_of("cudnn", plain.versions):
            raise Conflict(f"{origin.package} {version} has its cuDNN built in, or uses none.")
        cudnn = specifier(cudnn_package(plain.axes.get("cuda", stack.cuda)), stack.cudnn)
        solver = replace(solver, overrides=(cudnn,))
    if needed == own and not solver.overrides:
        return plain
    return Lock(origin.package, solver.solve(needed))


def _requirement(package: str, wanted: str, solver: Solver) -> str:
    if wanted != "pre":
        return specifier(package, wanted)
    general = replace(solver, source=uv.Source(solver.source.wheelhouse), prereleases=True)
    return f"{package}=={general.newest(package)}"


def _variant_in_wheelhouse(version: str, origin: Origin, solver: Solver) -> str:
    """One folder holds every variant, and only the local part of a version tells them apart."""
    public, _, local = version.partition("+")
    if origin.variant:
        return f"{public}+{origin.variant}"
    with suppress(NotInSource):
        return solver.newest(f"{origin.package}==={public}") if local else version
    return version


def _check_cuda(stack: Stack, lock: Lock) -> None:
    """An axis is never a mere label: the build that was found must be for the CUDA asked."""
    by_minor = FRAMEWORKS[stack.framework].builds_per_cuda_minor
    found, release = lock.axes.get("cuda"), f"{lock.package} {lock.axes['version']}"
    if not stack.wants_gpu:
        if found:
            raise NotInSource(f"The package source has no CPU build of {release}.")
    elif stack.uses_wheels and "+cpu" in release:
        raise NotInSource(f"The package source has only the CPU build {release}.")
    elif found and stack.cuda != DEFAULT:
        if not versions.agree(found, stack.cuda if by_minor else versions.shorten(stack.cuda, 1)):
            message = f"{release} is built for CUDA {found}, not {stack.cuda}."
            raise NotInSource(f"The package source's {message}") if by_minor else Conflict(message)
    elif by_minor and stack.cuda != DEFAULT:
        raise NotInSource(f"The package source's {release} does not say which CUDA it has.")


def _toolkit(stack: Stack, lock: Lock) -> list[str]:
    """Holds each of the toolkit's wheels in `lock` to the version in the toolkit asked for."""
    if (
        FRAMEWORKS[stack.framework].builds_per_cuda_minor
        or not stack.uses_wheels
        or len(versions.numbers(stack.cuda)) < 2
    ):
        return []
    extras = [
        library.extra
        for library in knowledge.libraries()
        if library.extra and knowledge.wheel_of(library.name, lock.versions)
    ]
    return [specifier(f"cuda-toolkit[{','.join(extras)}]", stack.cuda)]
