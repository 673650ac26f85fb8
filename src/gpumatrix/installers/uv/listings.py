"""Whether an index's page arrived whole. uv takes half a page for a short list of releases."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

import requests

from gpumatrix.installers.uv.source import Source
from gpumatrix.util import uv

_NAMED = re.compile(r"\b([a-z0-9][a-z0-9-]*)(?:\[[\w,-]*\])?[<>=]+\d")
_PATIENCE = 20


def _pages(package: str, indexes: Iterable[str]) -> Iterator[str]:
    for index in indexes:
        with suppress(requests.RequestException):  # With no page to check, uv is believed.
            address, form = (
                f"{uv.name_and_url(index)[1].rstrip('/')}/{package}/",
                {"Accept": "text/html"},
            )
            if (response := requests.get(address, headers=form, timeout=_PATIENCE)).ok:
                yield response.text.strip().lower()


def cut_short(complaint: str, source: Source, needs_proof: bool) -> str | None:
    """The first package in uv's complaint whose page breaks off.

    A bare list of links has no end to look for. With `needs_proof`, it counts as cut short.
    """
    for package in dict.fromkeys(_NAMED.findall(complaint)):
        for page in _pages(package, source.mirrors()):
            has_end = "</html>" in page or page.endswith("}")
            if not has_end and (needs_proof or "<html" in page):
                return str(package)
    return None
