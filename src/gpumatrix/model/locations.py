"""Where a package is, if not on an index: in git, at a URL, or at a path.

A path starts with a dot and is relative to the matrix's folder, so that a lock can be committed.
"""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import parse_qs, quote, unquote, urlsplit

from gpumatrix.util.privacy import without_credentials


@dataclass(frozen=True)
class Git:
    repository: str
    revision: str = "HEAD"
    subdirectory: str = ""

    @property
    def url(self) -> str:
        return with_subdirectory(f"git+{self.repository}@{self.revision}", self.subdirectory)


def git_of(url: str) -> Git | None:
    if not url.startswith("git+"):
        return None
    address = url.removeprefix("git+").partition("#")[0]
    if "@" not in urlsplit(address).path:
        return Git(address, subdirectory=subdirectory_of(url))
    repository, _, revision = address.rpartition("@")
    return Git(repository, revision, subdirectory_of(url))


def subdirectory_of(url: str) -> str:
    return parse_qs(urlsplit(url).fragment).get("subdirectory", [""])[0]


def with_subdirectory(url: str, subdirectory: str | None) -> str:
    return f"{url}#subdirectory={subdirectory}" if subdirectory else url


def file_name(url: str) -> str:
    return unquote(urlsplit(url).path.rpartition("/")[2])


def is_path(url: str) -> bool:
    return url.startswith(".")


def of_path(path: Path, folder: Path) -> str:
    relative = quote(os.path.relpath(path, folder), safe="/+")
    return relative if relative == "." or relative.startswith("..") else f"./{relative}"


def path_of(url: str, folder: Path) -> Path:
    return Path(os.path.abspath(folder / unquote(urlsplit(url).path)))


def absolute(url: str, folder: Path) -> str:
    return path_of(url, folder).as_uri() if is_path(url) else url


def portable(url: str, folder: Path) -> str:
    """As a lock has it: with no login, and no path of this machine."""
    return of_path(path_of(url, folder), folder) if url.startswith("file:") else public(url)


def public(url: str) -> str:
    # The user `git` is part of an ssh address, and no secret.
    return url if "ssh://git@" in url else without_credentials(url)


def with_login(url: str, given: Iterable[str]) -> str:
    """A lock's URL with the login that it has among the URLs that the user's files give."""
    git = git_of(url)
    for each in given if url else ():
        if git and (other := git_of(each)) and public(other.repository) == git.repository:
            return replace(git, repository=other.repository).url
        if not git and public(each).partition("#")[0] == url.partition("#")[0]:
            return with_subdirectory(each.partition("#")[0], subdirectory_of(url))
    return url
