"""Multiplies one `stacks` entry out, and checks that each axis can have an effect."""

import itertools
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from gpumatrix import versions
from gpumatrix.errors import suggest
from gpumatrix.frameworks import FRAMEWORKS
from gpumatrix.matrix.model import DEFAULT, LATEST, NONE, Stack
from gpumatrix.matrix.schema import StackEntry

PLACEHOLDER = re.compile(r"(?<!\$)\{([a-z_]+)\}")
ENV_PLACEHOLDERS = ("site_packages", "prefix")
_TEMPLATE_AXES = ("framework", "version", "python", "cuda", "cudnn")
_BUILD_KEYS = (
    *("version", "python", "cudnn", "libraries"),
    *("packages", "system_packages", "base", "index"),
)

Fault = tuple[str, str]  # The key at fault, and what is wrong with it.


def _releases(wanted: str) -> list[str]:
    """`last 3` is latest, latest-1 and latest-2: names that outlive any one release."""
    if not wanted.startswith("last "):
        return [wanted]
    return [f"{LATEST}-{back}" if back else LATEST for back in range(int(wanted[5:]))]


def _axes(entry: StackEntry) -> dict[str, list[str]]:
    simple = ("framework", "python", "cuda", "cudnn", "libraries", "base", "index")
    return {
        **{axis: getattr(entry, axis) for axis in (*simple, "image", "interpreter")},
        "version": [release for wanted in entry.version for release in _releases(wanted)],
        "env_name": list(entry.env),
    }


def count(entry: StackEntry) -> int:
    return math.prod(map(len, [*_axes(entry).values(), *entry.packages.values()]))


def expand(entry: StackEntry, default_base: str) -> Iterator[Stack]:
    axes = _axes(entry)
    names = sorted(entry.packages)
    for choice in itertools.product(*axes.values()):
        chosen = dict(zip(axes, choice, strict=True))
        if chosen["image"] or chosen["interpreter"]:
            chosen |= {"version": DEFAULT, "python": DEFAULT}
        else:
            chosen["base"] = chosen["base"] or default_base
        if chosen["cuda"] == NONE and len(entry.cuda) > 1:
            # `cuda: [none, 12.8]` beside a list of cuDNNs means one CPU stack, not several.
            chosen |= {"cudnn": DEFAULT, "libraries": "wheels"}
        for wanted in itertools.product(*(entry.packages[name] for name in names)):
            yield Stack(
                **chosen,
                packages=tuple(zip(names, wanted, strict=True)),
                system_packages=tuple(sorted(set(entry.system_packages))),
                env=tuple(sorted(entry.env[chosen["env_name"]].items())),
                gpus=entry.gpus,
                name=entry.name,
                tags=tuple(entry.tags),
            )


def _template_values(stack: Stack) -> dict[str, str]:
    known = {axis: getattr(stack, axis) for axis in _TEMPLATE_AXES}
    return known | {"cuda_tag": f"cu{stack.cuda.replace('.', '')}" if stack.wants_gpu else "cpu"}


def fill(template: str, known: Mapping[str, str]) -> str:
    return PLACEHOLDER.sub(lambda match: known.get(match[1], match[0]), template)


def with_templates_filled(stack: Stack) -> Stack:
    known = _template_values(stack)
    base, index, image = (fill(text, known) for text in (stack.base, stack.index, stack.image))
    return replace(stack, base=base, index=index, image=image, base_template=stack.base)


def entry_faults(entry: StackEntry) -> Iterator[Fault]:
    given = entry.model_fields_set
    for kind in given & {"image", "interpreter"}:
        for key in given & set(_BUILD_KEYS):
            yield key, f"cannot affect an `{kind}` stack, which is tested as it is"
        if set(entry.cuda) - {DEFAULT, NONE}:
            yield "cuda", f"an `{kind}` stack has its own CUDA; only `none` (use the CPU) applies"
    if given >= {"image", "interpreter"}:
        yield "interpreter", "give `image` or `interpreter`, not both"
    for variables in entry.env.values():
        for name in PLACEHOLDER.findall(" ".join(variables.values())):
            if name not in ENV_PLACEHOLDERS:
                yield "env", f"unknown placeholder {{{name}}}; {suggest(name, ENV_PLACEHOLDERS)}"


def stack_faults(stack: Stack) -> Iterator[Fault]:
    """The faults of a stack whose templates have not been filled yet."""
    known = _template_values(stack)
    for key in ("base", "index", "image"):
        template = getattr(stack, key)
        for name in PLACEHOLDER.findall(template):
            axis = name.removesuffix("_tag")
            if name not in known:
                yield key, f"unknown placeholder {{{name}}}; {suggest(name, known)}"
            elif name != "framework" and not versions.numbers(known[axis]) and known[name] != "cpu":
                yield key, f"{{{name}}} needs `{axis}` to be a number, not {known[axis]}"
        if re.search("[{}]", PLACEHOLDER.sub("", template)):
            yield key, "has a brace that is no part of a placeholder such as {python}"
    if not stack.wants_gpu:
        if stack.cudnn != DEFAULT:
            yield "cudnn", "cannot affect a CPU build (`cuda: none`)"
        if stack.libraries != "wheels":
            yield "libraries", "cannot affect a CPU build (`cuda: none`)"
        if stack.gpus != 1:
            yield "gpus", "cannot affect a CPU build (`cuda: none`)"
    if stack.libraries == "system" and stack.cudnn == LATEST:
        yield "cudnn", "latest cannot affect the system's libraries; name the version they have"
    yield from FRAMEWORKS[stack.framework].faults(stack)
