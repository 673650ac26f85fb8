"""Multiplies one `stacks` entry out, and fills in its defaults and templates."""

import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from gpumatrix import knowledge
from gpumatrix.config.schema import StackEntry
from gpumatrix.knowledge.frameworks import FRAMEWORKS
from gpumatrix.model.axes import AXES, TEXT_AXES
from gpumatrix.model.stack import Pinned, Project, Stack
from gpumatrix.model.terms import CONDA, DEFAULT, LATEST, NONE
from gpumatrix.util import versions

PLACEHOLDER = re.compile(r"(?<!\$)\{([a-z_]+)\}")
ENV_PLACEHOLDERS = ("site_packages", "prefix")
LANGUAGES = {"python": NONE, "julia": ""}  # What each axis is in a stack of another language.
_TEMPLATE_AXES = ("framework", "version", *LANGUAGES, "cuda", "cudnn")
NEEDING_A_GPU = [name for name, axis in AXES.items() if axis.needs_gpu]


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
        others = {axis: unset for axis, unset in LANGUAGES.items() if axis != framework.language}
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
            chosen |= {axis: getattr(Stack, axis) for axis in NEEDING_A_GPU if axis in chosen}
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
