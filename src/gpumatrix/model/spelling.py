"""Checks single values and gives each one spelling. Each raises ValueError with advice.

Values end up in Dockerfiles, requirement files and paths, so each has an allow-list.
"""

import re
import unicodedata
from collections.abc import Callable

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from gpumatrix.model.terms import DEFAULT, LATEST, NONE
from gpumatrix.util import versions

MAX_LAST = 20
OLDEST_PYTHON = "3.8"


def matching(pattern: str, text: str, what: str) -> str:
    if not re.fullmatch(pattern, text, re.ASCII):
        raise ValueError(f"{text!r} is not {what}")
    return text


def shaped(pattern: str, what: str) -> Callable[[str], str]:
    return lambda text: matching(pattern, text, what)


def without_prefix(text: str, *prefixes: str) -> str:
    """Lower case, without a leading word such as the v of v2.9.1."""
    return re.sub(rf"^({'|'.join(['v', *prefixes])})[ -]?(?=\d)", "", text.strip().lower())


def _release(text: str, what: str) -> str:
    if versions.is_numeric(text):
        return text
    try:
        return str(Version(text.removesuffix(".*").removesuffix(".x")))
    except InvalidVersion:
        raise ValueError(f"{text!r} is not {what}") from None


def version(text: str) -> str:
    text = without_prefix(text)
    if re.fullmatch(r"default|latest(-[1-9]\d?)?", text, re.ASCII):
        return text
    if last := re.fullmatch(r"last[ -]*(\d{1,9})", text, re.ASCII):
        if not 1 <= int(last[1]) <= MAX_LAST:
            raise ValueError(f"{text!r} must count from 1 to {MAX_LAST}")
        return f"last {int(last[1])}"
    if re.search(r"\+(cu\d+|cpu)$", text):
        raise ValueError(f"{text!r} names a build; choose that with `cuda:`")
    return _release(text, 'a version; write 2.9.1, a series such as 2.9, latest or "last 3"')


def python(text: str) -> str:
    text = re.sub(r"^3(\d\d?)$", r"3.\1", without_prefix(text, "python", "py", "cp"))
    matching(r"3\.\d\d?", text, "a Python minor version such as 3.12")
    if versions.older(text, OLDEST_PYTHON):
        raise ValueError(f"the probes need Python {OLDEST_PYTHON} or later, not {text}")
    return text


def julia(text: str) -> str:
    what = "a Julia version such as 1.10 or 1.6.3"
    return matching(r"1\.\d\d?(\.\d\d?)?", without_prefix(text, "julia"), what)


def cuda(text: str) -> str:
    text = without_prefix(text, "cuda", "cu")
    if text in (DEFAULT, NONE, "cpu"):
        return DEFAULT if text == DEFAULT else NONE
    text = re.sub(r"^(1\d|9)(\d)$", r"\1.\2", re.sub(r"\.?x$", "", text))  # cu128, cuda12x
    return matching(r"\d\d?(\.\d\d?){0,2}", text, "a CUDA version such as 12.8 or 13, or none")


def cudnn(text: str) -> str:
    text = without_prefix(text, "cudnn").removesuffix(".x")
    what = "a cuDNN version such as 9.19, default or latest"
    return text if text in (DEFAULT, LATEST) else matching(r"\d\d?(\.\d{1,4}){0,3}", text, what)


def libraries(text: str) -> str:
    return matching("wheels|system", text.lower(), "wheels or system")


def installer(text: str) -> str:
    return matching("uv|conda", text.lower(), "uv or conda")


def package_version(text: str) -> str:
    text = without_prefix(text)
    if text in (LATEST, "*", "pre", NONE):
        return LATEST if text == "*" else text
    what = 'a version, a specifier such as ">=2,<3", latest, pre or none'
    if not text.startswith(tuple("<>=!~")):
        return _release(text, what)
    try:
        return str(SpecifierSet(matching(r"[\w<>=!~.,*+ ]+", text, what)))
    except InvalidSpecifier:
        raise ValueError(f"{text!r} is not {what}") from None


def index(text: str) -> str:
    if not re.fullmatch(r"(https?|file)://[!-~]+", text):
        raise ValueError("an index is a URL that starts with https://, http:// or file://")
    return text


def line(text: str) -> str:
    if not text.strip() or not text.replace("\N{ZERO WIDTH JOINER}", "").isprintable():
        raise ValueError(f"{text!r} must be one line of text")
    return text.strip()


def name(text: str) -> str:
    return unicodedata.normalize("NFC", line(text))


def extra(text: str) -> str:
    return canonicalize_name(matching(r"[A-Za-z0-9][\w.-]*", text, "an extra's or a group's name"))


def script(text: str) -> str:
    if not text.strip() or "\0" in text:
        raise ValueError("expected a shell command")
    return text


def inner_path(text: str) -> str:
    if text.startswith("/") or ".." in line(text).split("/"):
        raise ValueError(f"{text!r} must be a path inside the project's folder")
    return line(text)


def driver(text: str) -> str:
    what = "a driver such as 535.104.05"
    return matching(r"\d{3,4}(\.\d{1,4}){0,2}", without_prefix(text, "r"), what)


system_package = shaped(r"[a-z0-9][a-z0-9+.-]*(=[\w+.:~-]+)?", "a system package's name")
image = shaped(r"[A-Za-z0-9{][\w.:/@{}-]{0,254}", "an image name")
command_name = shaped(r"\w[\w.-]{0,60}", "a name in letters, digits, dots and dashes")
variable_name = shaped(r"[A-Za-z_]\w*", "the name of an environment variable")
variable_pattern = shaped(r"[\w*]+", "the name of an environment variable, or a pattern with *")
device = shaped(
    r"all|\d{1,3}|(GPU|MIG)-[0-9a-f-]+", "a GPU's index or UUID, a MIG slice's UUID, or all"
)
