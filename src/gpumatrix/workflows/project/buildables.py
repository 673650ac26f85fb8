"""How the project is built, and how a package that comes as source is."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

from gpumatrix.config.own_files import metadata
from gpumatrix.config.own_files.entries import pyproject_of, tool_in
from gpumatrix.installers.sources import Snapshot
from gpumatrix.installers.uv.checkouts import Checkout
from gpumatrix.model.dependencies import Declared, Pins
from gpumatrix.model.lock import Pin
from gpumatrix.model.stack import Pairs, Project, Stack
from gpumatrix.util.errors import Unavailable
from gpumatrix.workflows.project.wheel import Buildable

# The tools that read a version from git, and the variable in which each can be told it.
_TOLD_BY = {
    "setuptools-scm": "SETUPTOOLS_SCM_PRETEND_VERSION",
    "hatch-vcs": "SETUPTOOLS_SCM_PRETEND_VERSION",
    "flit-scm": "SETUPTOOLS_SCM_PRETEND_VERSION",
    "scikit-build-core": "SETUPTOOLS_SCM_PRETEND_VERSION",
    "pdm-backend": "PDM_BUILD_SCM_VERSION",
    "poetry-dynamic-versioning": "POETRY_DYNAMIC_VERSIONING_BYPASS",
    "uv-dynamic-versioning": "UV_DYNAMIC_VERSIONING_BYPASS",
    "pbr": "PBR_VERSION",
}
_SCM_OPTIONS = ("version_scheme", "local_scheme", "tag_regex", "git_describe_command", "scm")
_WITH_NO_HISTORY = "0+gpumatrix"


def of_project(project: Project, folder: Path, sources: Snapshot) -> Buildable:
    variables = _version(project.declared, folder) + project.build_env
    return Buildable("project", project.declared, sources, "", project.build_base, variables)


def of_pin(pin: Pin, stack: Stack, checkout: Checkout, sources: Snapshot) -> Buildable:
    """What `from` says of builds holds, and else what `project` does."""
    try:
        declared = metadata.to_build(checkout.package)
    except (LookupError, TypeError, ValueError) as error:
        raise Unavailable(f"The source of {pin.name} cannot be built: {error}.") from None
    pins = stack.pinned.pins if stack.pinned else Pins()
    more = tuple(entry for package, entry in pins.build_requirements if package == pin.name)
    declared = replace(declared, build_requirements=declared.build_requirements + more)
    variables = () if pin.hashes else _version(declared, checkout.package, pin.version)
    variables += tuple(
        (n, value) for package, n, value in pins.build_variables if package == pin.name
    )
    base = ""
    for own in (stack.project, stack.pinned):
        if own:
            base, variables = own.build_base or base, variables + own.build_env
    return Buildable(f"package {pin.name}", declared, sources, checkout.inside, base, variables)


def _version(declared: Declared, folder: Path, locked: str = "") -> Pairs:
    """A build's copy of the folder has no history, so the version is worked out here."""
    pyproject, setup = pyproject_of(folder), folder / "setup.py"
    tools = [entry.name for entry in declared.build_requirements]
    tools += (
        ["setuptools-scm"] if setup.is_file() and b"use_scm_version" in setup.read_bytes() else []
    )
    names = {_TOLD_BY[tool] for tool in tools if tool in _TOLD_BY}
    if not names or "version" in pyproject.get("project", {}):
        return ()
    version = locked or _from_git(folder, pyproject)
    return tuple((name, version) for name in sorted(names))


def _from_git(folder: Path, pyproject: dict[str, Any]) -> str:
    from setuptools_scm import get_version

    of_hatch = tool_in(pyproject, "hatch").get("version", {})
    given = tool_in(pyproject, "setuptools_scm") | of_hatch.get("raw-options", {})
    options = {key: given[key] for key in _SCM_OPTIONS if key in given}
    fallback = given.get("fallback_version") or of_hatch.get("fallback-version") or _WITH_NO_HISTORY
    try:
        with warnings.catch_warnings(action="ignore"):
            return get_version(
                folder, search_parent_directories=True, fallback_version=fallback, **options
            )
    except (LookupError, OSError, ValueError) as error:
        raise Unavailable(f"Cannot get the version of {folder} from git: {error}") from None
