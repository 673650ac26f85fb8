"""Spells the values that depend on what gpumatrix knows. Each raises ValueError with advice."""

import re
from collections.abc import Callable

from packaging.utils import canonicalize_name

from gpumatrix.knowledge.compat import OF_THE_BASE
from gpumatrix.knowledge.compat import packages as compat_packages
from gpumatrix.knowledge.frameworks import FRAMEWORKS
from gpumatrix.model import spelling
from gpumatrix.model.axes import AXES
from gpumatrix.model.spelling import matching, without_prefix
from gpumatrix.model.terms import NONE
from gpumatrix.util.errors import suggest


def framework(text: str) -> str:
    name = re.sub(r"[ _-]", "", text.lower())
    for known in FRAMEWORKS.values():
        if name in (known.name, *known.aliases):
            return known.name
    raise ValueError(f"unknown framework {text!r}; {suggest(text, FRAMEWORKS)}")


def compat(text: str) -> str:
    known = [NONE, OF_THE_BASE, *compat_packages()]
    if (text := without_prefix(text, "cuda-compat", "cuda").replace("-", ".")) not in known:
        raise ValueError(f"{text!r} is not one of {', '.join(known)}; base is the base image's own")
    return text


def package_name(text: str, language: str = "python") -> str:
    if language == "julia":  # The suffix tells the package CUDA from the axis cuda.
        return matching(r"[A-Za-z]\w*", text.removesuffix(".jl"), "a Julia package's name") + ".jl"
    word = r"[A-Za-z0-9]([\w.-]*[A-Za-z0-9])?"
    matching(rf"{word}(\[{word}(, ?{word})*\])?", text, "a package name")
    name, bracket, extras = text.partition("[")
    # PyPI has a package named installer, which released matrices could ask for.
    if (name := canonicalize_name(name)) in AXES and name != "installer":
        raise ValueError(f"{name} is an axis, not a package")
    return name + bracket + extras.lower().replace(" ", "")


SPELLINGS: dict[str, Callable[[str], str]] = {
    **{name: axis.spell for name, axis in AXES.items() if axis.spell},
    "framework": framework,
    "compat": compat,
    "driver": spelling.driver,
}
