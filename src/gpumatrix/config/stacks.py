"""Multiplies one `stacks` entry out, and checks that each axis can have an effect."""

import itertools
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from gpumatrix import knowledge
from gpumatrix.config.schema import StackEntry
from gpumatrix.knowledge.frameworks import FRAMEWORKS, installed_by
from gpumatrix.model.axes import AXES, TEXT_AXES
from gpumatrix.model.dependencies import Dependency
from gpumatrix.model.stack import Pinned, Project, Stack
from gpumatrix.model.terms import CONDA, DEFAULT, LATEST, NONE
from gpumatrix.util import versions
from gpumatrix.util.errors import suggest

PLACEHOLDER = re.compile(r"(?<!\$)\{([a-z_]+)\}")
ENV_PLACEHOLDERS = ("site_packages", "prefix")
_LANGUAGES = {"python": NONE, "julia": ""}  # What each axis is in a stack of another language.
_TEMPLATE_AXES = ("framework", "version", *_LANGUAGES, "cuda", "cudnn")
_BUILD_KEYS = ("packages", *(name for name, axis in AXES.items() if axis.built))
_NEEDING_A_GPU = [name for name, axis in AXES.items() if axis.needs_gpu]
_MOST_OBSTACLES = 5
KeyFault = tuple[str, str]  # The key at fault, and what is wrong with it.


def _releases(wanted: str) -> list[str]:
    """`last 3` is latest, latest-1 and latest-2: names that outlive any one release."""
    if not wanted.startswith("last "):
        return [wanted]
    return [f"{LATEST}-{back}" if back else LATEST for back in range(int(wanted[5:]))]


def _axes(entry: StackEntry) -> dict[str, list[str]]:
    """Of the stacks that an entry multiplies to, those next to each other differ in the last."""
    listed = {name: [*map(axis.stored, getattr(entry, name))] for name, axis in TEXT_AXES.items()}
    releases = [release for wanted in listed.pop("version") for release in _releases(wanted)]
    compat = listed.pop("compat")
    return listed | {"version": releases, "compat": compat, "env_name": list(entry.env)}


def count(entry: StackEntry) -> int:
    lists = [*_axes(entry).values(), *entry.packages.values()]
    return math.prod(map(len, lists)) * max(1, len(entry.pinned))


def size(entry: StackEntry) -> int:
    """About how many characters one of its stacks holds, at most."""
    variables = max(len(str(alternative)) for alternative in entry.env.values())
    longest = [max(map(len, values), default=0) for values in _axes(entry).values()]
    lists = [*entry.packages, *entry.tags, *entry.system_packages, entry.name, entry.project]
    return variables + sum(longest) + len(str(lists))


def expand(
    entry: StackEntry, default_base: str, files: Sequence[Pinned], project: Project | None
) -> Iterator[Stack]:
    axes = _axes(entry)
    if files and "version" not in entry.model_fields_set:
        axes["version"] = [DEFAULT]
    names = sorted(entry.packages)
    for choice in itertools.product(*axes.values()):
        chosen = dict(zip(axes, choice, strict=True))
        framework = FRAMEWORKS[chosen["framework"]]
        others = {axis: unset for axis, unset in _LANGUAGES.items() if axis != framework.language}
        chosen |= others
        if chosen["image"] or chosen["interpreter"]:
            chosen |= {"version": DEFAULT, framework.language: DEFAULT}
        else:
            # The file's own default may be a template for another language.
            if not chosen["base"] and others.keys().isdisjoint(PLACEHOLDER.findall(default_base)):
                chosen["base"] = default_base
            chosen["base"] = chosen["base"] or framework.default_base
        if chosen["cuda"] == NONE and len(entry.cuda) > 1:
            # `cuda: [none, 12.8]` beside a list of cuDNNs means one CPU stack, not several.
            chosen |= {axis: getattr(Stack, axis) for axis in _NEEDING_A_GPU if axis in chosen}
        choices = itertools.product(*(entry.packages[name] for name in names))
        for wanted, pinned in itertools.product(choices, list[Pinned | None](files) or [None]):
            stack = Stack(
                **chosen,  # type: ignore[arg-type]
                pinned=pinned,
                project=project,
                packages=tuple(zip(names, wanted, strict=True)),
                system_packages=tuple(sorted(set(entry.system_packages))),
                env=tuple(sorted(entry.env[chosen["env_name"]].items())),
                gpus=entry.gpus,
                name=entry.name,
                tags=tuple(entry.tags),
            )
            yield with_defaults(stack)


def with_defaults(stack: Stack) -> Stack:
    """With what its file decides where the entry does not, and with a version of its language."""
    if stack.pinned and (conda := stack.pinned.pins.conda):
        variables = tuple(sorted((dict(conda.variables) | dict(stack.env)).items()))
        stack = replace(stack, installer=CONDA, env=variables)
    language, version = stack.language
    if version != DEFAULT or stack.exists:
        return stack
    of_file = stack.pinned.pins.python if stack.pinned and language == "python" else ""
    default = of_file or FRAMEWORKS[stack.framework].default_language_version
    return replace(stack, **{language: default})  # type: ignore[arg-type]


def with_file(stack: Stack, pinned: Pinned) -> Stack:
    """With another `from`, and with that file's choices in place of those that the first made."""
    env = tuple(pair for pair in stack.env if pair not in stack.conda_pins.variables)
    if stack.pinned and stack.pinned.pins.python == stack.python and pinned.pins.python:
        stack = replace(stack, python=DEFAULT)
    return with_defaults(replace(stack, pinned=pinned, installer="", env=env))


def template_values(stack: Stack, locked: Mapping[str, str] | None = None) -> dict[str, str]:
    """Each axis as it is declared or, where that is no number, as it was `locked`."""
    known = {axis: getattr(stack, axis) for axis in _TEMPLATE_AXES}
    for axis, value in (locked or {}).items():
        if known.get(axis, NONE) != NONE and not versions.numbers(known[axis]):
            known[axis] = value.partition("+")[0]
    cuda_tag = f"cu{known['cuda'].replace('.', '')}" if stack.wants_gpu else "cpu"
    python_tag = f"cp{stack.python.replace('.', '')}"
    # A compiler must be of the minor that was locked, even where only a major was declared.
    cuda = (locked or {}).get("cuda") or known["cuda"]
    plain = f"python:{stack.python}-bookworm"  # It has g++.
    image = knowledge.devel_image(cuda) if versions.numbers(cuda) else plain
    return known | {"cuda_tag": cuda_tag, "python_tag": python_tag, "cuda_image": image}


def fill(template: str, known: Mapping[str, str]) -> str:
    return PLACEHOLDER.sub(lambda match: known.get(match[1], match[0]), template)


def with_templates_filled(stack: Stack) -> Stack:
    known = template_values(stack)
    base, index, image = (fill(text, known) for text in (stack.base, stack.index, stack.image))
    return replace(stack, base=base, index=index, image=image, base_template=stack.base)


def entry_faults(entry: StackEntry) -> Iterator[KeyFault]:
    given = {StackEntry.model_fields[key].alias or key for key in entry.model_fields_set}
    for kind in given & {"image", "interpreter"}:
        for key in given.intersection(_BUILD_KEYS):
            yield key, f"cannot affect an `{kind}` stack, which is tested as it is"
        if set(entry.cuda) - {DEFAULT, NONE}:
            yield "cuda", f"an `{kind}` stack has its own CUDA; only `none` (use the CPU) applies"
    for axis in given & _LANGUAGES.keys() - {FRAMEWORKS[entry.framework[0]].language}:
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


def stack_faults(stack: Stack) -> Iterator[KeyFault]:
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
        for axis in _NEEDING_A_GPU:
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
