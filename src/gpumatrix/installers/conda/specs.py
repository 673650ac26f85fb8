"""What the solver is asked for: the user's file, with the stack's axes in place of its pins."""

import re
from collections.abc import Iterator

from gpumatrix import knowledge
from gpumatrix.installers.conda.channels import Channels
from gpumatrix.installers.conda.solver import ANY_CUDA
from gpumatrix.knowledge.frameworks import FRAMEWORKS, pinned_axes
from gpumatrix.model.conda import build_of
from gpumatrix.model.stack import Stack
from gpumatrix.model.terms import DEFAULT, LATEST, NONE
from gpumatrix.util import versions
from gpumatrix.util.errors import NotInSource

Specs = dict[str, str]  # By package, or by what else they are there for.
CUDNN = ("cudnn", "libcudnn", "libcudnn-dev")
_CHOOSES_A_BUILD = re.compile(r"cpuonly|pytorch-mutex|(pytorch|tensorflow)-(gpu|cpu)")
_WITH_FRAMEWORK = re.compile(r"(torch)?triton|libtorch")
_BUILD_STRING = re.compile(r"(?<=[\d*])[= ][\w.*]*(cu|cpu|gpu)[\w.*]*$")
_OF_A_TOOLKIT = re.compile(
    r"cuda(-.*|toolkit.*)?|pytorch-cuda|(lib)?cudnn.*|nccl"
    r"|lib(cu(blas|dss|fft|file|rand|solver|sparse|tensor)|nvjitlink|npp).*"
)
_KIND = "kind of build"
_OF_A_PYTHON = ("python_abi", "cpython", "libpython")


def spec_of(package: str, wanted: str, build: str = "") -> str:
    """For an axis value: a release, a series, a specifier or latest."""
    if wanted in (LATEST, "pre"):
        wanted = "*"
    elif wanted[0].isdigit():
        wanted = f"{wanted}.*" if versions.is_numeric(wanted) else f"=={wanted}"
    return f"{package} {wanted} {build}".strip()


def driver_cuda(stack: Stack) -> str:
    """The __cuda to solve with. Without one, conda takes CPU builds."""
    if not stack.wants_gpu:
        return ""
    parts = versions.numbers(stack.cuda)
    return ".".join(map(str, (*parts, 99)[:2])) if parts else ANY_CUDA


def variant(stack: Stack, channels: Channels) -> str:
    """A pattern for the build string of the kind of build that the stack has."""
    if not (package := FRAMEWORKS[stack.framework].conda_variant):
        return ""
    on_cpu = not stack.wants_gpu or (stack.cuda == DEFAULT and _pins_cpu_build(stack))
    build = "*cpu*" if on_cpu else "*cuda*"
    # Not every channel marks its builds. What names CUDA, or has no file, must still get it.
    insists = not on_cpu and (stack.cuda != DEFAULT or not stack.pinned)
    return build if insists or channels.matching(spec_of(package, LATEST, build)) else ""


def _pins_cpu_build(stack: Stack) -> bool:
    file, framework = stack.conda_pins, FRAMEWORKS[stack.framework]
    words = [build_of(pin) for pin in file.locked if pin.name == framework.conda_variant]
    words += [s.text for s in file.specs if s.name in (*framework.conda_packages, "cpuonly")]
    return any("cpu" in word for word in words)


def keeps_build(stack: Stack) -> bool:
    """Whether the stack has the file's own release, CUDA and Python."""
    same_cuda = stack.cuda == DEFAULT or (stack.cuda == NONE and _pins_cpu_build(stack))
    same_python = versions.agree(stack.conda_pins.versions.get("python", ""), stack.python)
    return (
        FRAMEWORKS[stack.framework].wanted_version(stack) == DEFAULT and same_cuda and same_python
    )


def of_file(stack: Stack, channels: Channels) -> Specs:
    """A lock does not say what was asked for: take its Python packages, and what nothing needs."""
    file = stack.conda_pins
    if not file.locked:
        return {spec.name: spec.text for spec in file.specs}
    found = channels.matching(*(f"{p.name} =={p.version} {build_of(p)}" for p in file.locked))
    needed = {name for package in found for name in package.needs}
    of_python = {package.pin.name for package in found if "python" in package.needs}
    names = (pin.name for pin in file.locked if pin.name in of_python or pin.name not in needed)
    return {name: name for name in names if name not in _OF_A_PYTHON}


def with_python(stack: Stack, specs: Specs) -> Specs:
    """The file's own bound, such as 3.11.4, stays where it is for the stack's Python."""
    if not (stack.pinned and stack.pinned.pins.python == stack.python):
        specs = {name: text for name, text in specs.items() if name != "python"}
    return specs | {"python minor": spec_of("python", stack.python)}


def with_framework(stack: Stack, specs: Specs, channels: Channels) -> Specs:
    """With the release and the CUDA that the stack asks for, or else those that the file has."""
    framework, build = FRAMEWORKS[stack.framework], variant(stack, channels)
    package, wanted = framework.conda_packages[0], framework.wanted_version(stack)
    if stack.conda_pins.specs and wanted == DEFAULT == stack.cuda:
        # The solver would meet any cuDNN by taking a build that uses none.
        insists = build and stack.cudnn != DEFAULT
        return (
            specs | {_KIND: spec_of(framework.conda_variant, LATEST, build)} if insists else specs
        )
    specs = {package: package} | dict(_for_another_build(stack, specs))
    if wanted != DEFAULT:
        specs[package] = spec_of(package, wanted := _release(stack, wanted, channels))
    elif stack.conda_pins.locked and "version" in pinned_axes(stack):
        specs[package] = spec_of(package, wanted := f"=={pinned_axes(stack)['version']}")
    if build and wanted != DEFAULT and package == framework.conda_variant:
        specs[package] += f" {build}"
    elif build:
        specs[_KIND] = spec_of(framework.conda_variant, LATEST, build)
    if stack.wants_gpu and build != "*cpu*" and (cuda := _cuda(stack, wanted, channels)):
        toolkit = knowledge.CONDA_TOOLKITS[0 if "pytorch-cuda" in stack.conda_pins.versions else 1]
        specs[toolkit] = spec_of(toolkit, cuda)
    return specs


def _cuda(stack: Stack, release: str, channels: Channels) -> str:
    """A lock's own CUDA stays, unless the release has no build for it."""
    framework = FRAMEWORKS[stack.framework]
    if stack.cuda != DEFAULT or not stack.conda_pins.locked:
        return versions.shorten(stack.cuda, 2)
    cuda = pinned_axes(stack).get("cuda", "")
    if framework.wanted_version(stack) == DEFAULT or not (cuda and framework.conda_variant):
        return cuda
    build = f"*cuda{cuda.replace('.', '*')}*"
    return cuda if channels.matching(spec_of(framework.conda_variant, release, build)) else ""


def _for_another_build(stack: Stack, specs: Specs) -> Iterator[tuple[str, str]]:
    """The file's specs, less whatever ties them to its own build of the framework."""
    framework, is_lock = FRAMEWORKS[stack.framework], bool(stack.conda_pins.locked)
    other_release, other_cuda = framework.wanted_version(stack) != DEFAULT, stack.cuda != DEFAULT
    for name, text in specs.items():
        if _CHOOSES_A_BUILD.fullmatch(name) or (is_lock and _WITH_FRAMEWORK.fullmatch(name)):
            continue
        if name in (*framework.conda_packages, *framework.companions):
            yield name, name if other_release else _BUILD_STRING.sub("", text)
        elif not (other_cuda and _OF_A_TOOLKIT.fullmatch(name)):
            yield name, text
        elif stack.wants_gpu and name not in knowledge.CONDA_TOOLKITS:
            yield name, name


def _release(stack: Stack, wanted: str, channels: Channels) -> str:
    """`latest` is fixed first, so that no conflict makes the solver slide to an older release."""
    if not wanted.startswith(LATEST):
        return wanted
    found = releases_of(stack, channels)
    series = list(dict.fromkeys(versions.shorten(release, 2) for release in reversed(found)))
    if (back := int(wanted.partition("-")[2] or 0)) >= len(series):
        raise NotInSource(f"The conda channels have too few such builds of {stack.framework}.")
    return series[back]


def releases_of(stack: Stack, channels: Channels) -> list[str]:
    """Those of the framework that have the stack's kind of build, the oldest first."""
    framework = FRAMEWORKS[stack.framework]
    spec = spec_of(
        framework.conda_variant or framework.conda_packages[0], LATEST, variant(stack, channels)
    )
    return list(dict.fromkeys(package.pin.version for package in channels.matching(spec)))


def chosen(stack: Stack, channels: Channels) -> Specs:
    """`packages` and `cudnn`. An empty spec leaves the file's package out."""
    found = {}
    for name, wanted in stack.packages:
        name = named(name, stack, channels)
        found[name] = "" if wanted == NONE else spec_of(name, wanted)
    if stack.cudnn != DEFAULT and not FRAMEWORKS[stack.framework].version_axis:
        wanted = stack.cudnn
        if wanted == LATEST and (known := channels.matching("cudnn", "libcudnn")):
            wanted = known[-1].pin.version
        # Since 9.10 the library is a package of its own, and not every release has both.
        name = "libcudnn" if channels.matching(spec_of("libcudnn", wanted)) else "cudnn"
        found |= dict.fromkeys(CUDNN, "") | {name: spec_of(name, wanted)}
    return found


def named(package: str, stack: Stack, channels: Channels) -> str:
    """matrix.yaml spells every package with dashes, and conda keeps an underscore."""
    other = package.replace("-", "_")
    if other == package or package in stack.conda_pins.versions:
        return package
    is_other = other in stack.conda_pins.versions or not channels.matching(package)
    return other if is_other and channels.matching(other) else package


def follows_framework(package: str) -> bool:
    """Whether the framework's build decides which release of this package will do."""
    return bool(_WITH_FRAMEWORK.fullmatch(package) or _OF_A_TOOLKIT.fullmatch(package))
