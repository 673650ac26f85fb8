"""Checks that each key of a `stacks` entry can have an effect, and can be honoured."""

import re
from collections.abc import Iterable, Iterator, Sequence

from gpumatrix.config.schema import StackEntry
from gpumatrix.config.stacks import (
    ENV_PLACEHOLDERS,
    LANGUAGES,
    NEEDING_A_GPU,
    PLACEHOLDER,
    template_values,
)
from gpumatrix.knowledge.frameworks import FRAMEWORKS, installed_by
from gpumatrix.model.axes import AXES
from gpumatrix.model.dependencies import Dependency
from gpumatrix.model.stack import Pinned, Stack
from gpumatrix.model.terms import CONDA, DEFAULT, LATEST, NONE
from gpumatrix.util import versions
from gpumatrix.util.errors import suggest

_BUILD_KEYS = ("packages", *(name for name, axis in AXES.items() if axis.built))
_MOST_OBSTACLES = 5
KeyFault = tuple[str, str]  # The key at fault, and what is wrong with it.


def of_entry(entry: StackEntry) -> Iterator[KeyFault]:
    given = {StackEntry.model_fields[key].alias or key for key in entry.model_fields_set}
    for kind in given & {"image", "interpreter"}:
        for key in given.intersection(_BUILD_KEYS):
            yield key, f"cannot affect an `{kind}` stack, which is tested as it is"
        if set(entry.cuda) - {DEFAULT, NONE}:
            yield "cuda", f"an `{kind}` stack has its own CUDA; only `none` (use the CPU) applies"
    for axis in given & LANGUAGES.keys() - {FRAMEWORKS[entry.framework[0]].language}:
        yield axis, f"cannot affect {entry.framework[0]}"
    if given >= {"image", "interpreter"}:
        yield "interpreter", "give `image` or `interpreter`, not both"
    for variables in entry.env.values():
        yield from _unknown_placeholders("env", variables.values(), ENV_PLACEHOLDERS)
    project, axes = entry.project, list(template_values(Stack("")))
    yield from _unknown_placeholders("project", [project.path, project.build_base], axes)
    in_variables = [*axes, *ENV_PLACEHOLDERS]
    yield from _unknown_placeholders("project", project.build_env.values(), in_variables)
    for file in entry.pinned:
        yield from _unknown_placeholders("from", [file.build_base], axes)
        yield from _unknown_placeholders("from", file.build_env.values(), in_variables)
    if DEFAULT in entry.version and not entry.pinned:
        yield "version", "default means the release that `from` pins; did you mean latest?"


def _unknown_placeholders(
    key: str, texts: Iterable[str], known: Sequence[str]
) -> Iterator[KeyFault]:
    for name in PLACEHOLDER.findall(" ".join(texts)):
        if name not in known:
            yield key, f"unknown placeholder {{{name}}}; {suggest(name, known)}"


def _pinned_faults(stack: Stack, pinned: Pinned) -> Iterator[KeyFault]:
    pins, framework = pinned.pins, FRAMEWORKS[stack.framework]
    has_it = framework.package_among(entry.name for entry in pins.entries)
    has_it = has_it or framework.conda_package_among(stack.conda_pins.versions)
    if pins.complete and not has_it and stack.version == DEFAULT:
        parts = "the extras or groups that bring it"
        parts = "an `environment` that has it" if "pixi" in pinned.file else parts
        advice = f"name {parts}, or give a `version`"
        if others := installed_by(pins, stack.python):
            advice += f"; it does install {' and '.join(others)}"
        yield "from", f"{pinned.file} does not install {stack.framework}; {advice}"
    yield from _obstacles(stack, "from", pins.entries_for(stack.python))


def _obstacles(stack: Stack, key: str, entries: Iterable[Dependency]) -> Iterator[KeyFault]:
    stuck = [e for e in entries if e.obstacle and e.name not in stack.chosen_packages]
    for entry in stuck[:_MOST_OBSTACLES]:
        advice = f"`packages: {{{entry.name}: none}}` leaves it out, and a version replaces it"
        yield key, f"{entry.name} {entry.obstacle}; {advice}"
    if more := stuck[_MOST_OBSTACLES:]:
        yield key, f"{len(more)} more packages cannot be had; are git's submodules checked out?"


def _conda_faults(stack: Stack) -> Iterator[KeyFault]:
    if not FRAMEWORKS[stack.framework].conda_packages:
        yield "from" if stack.pinned else "installer", f"conda does not install {stack.framework}"
    if stack.pinned and not stack.pinned.pins.conda:
        advice = "name it under `pip:` in an environment.yml, as `-r FILE`"
        yield "installer", f"{stack.pinned.file} is not for conda; leave this key out, or {advice}"
    if stack.libraries == "system":
        yield "libraries", "cannot affect conda's packages, which bring their own CUDA"


def of_stack(stack: Stack) -> Iterator[KeyFault]:
    """The faults of a stack whose templates have not been filled yet."""
    known = template_values(stack)
    for key in ("base", "index", "image"):
        template = getattr(stack, key)
        yield from _unknown_placeholders(key, [template], list(known))
        for name in known.keys() & PLACEHOLDER.findall(template):
            axis = name.partition("_")[0]
            if name != "framework" and not versions.numbers(known[axis]) and known[name] != "cpu":
                yield key, f"{{{name}}} needs `{axis}` to be a number, not {known[axis]}"
        if re.search("[{}]", PLACEHOLDER.sub("", template)):
            yield key, "has a brace that is no part of a placeholder such as {python}"
    if not stack.wants_gpu:
        for axis in NEEDING_A_GPU:
            if getattr(stack, axis) != getattr(Stack, axis):
                yield axis, "cannot affect a CPU build (`cuda: none`)"
    if stack.libraries == "system" and stack.cudnn == LATEST:
        yield "cudnn", "latest cannot affect the system's libraries; name the version they have"
    if stack.pinned:
        yield from _pinned_faults(stack, stack.pinned)
    if stack.project:
        needs = stack.project.declared.needs(stack.python, stack.project.extras)
        yield from _obstacles(stack, "project", needs)
    if stack.installer == CONDA:
        yield from _conda_faults(stack)
    yield from FRAMEWORKS[stack.framework].faults(stack)
