"""Whether an index answers at all. uv would try it again and again, for each package in turn."""

import socket
import time
from collections.abc import Iterable
from functools import cache
from urllib.parse import urlsplit

from requests.utils import get_environ_proxies

from gpumatrix.util import uv
from gpumatrix.util.errors import Unavailable
from gpumatrix.util.privacy import without_credentials

_PATIENCE = 5
_REMEMBERED_SECONDS = 30
_PORTS = {"http": 80, "https": 443}


@cache
def _fault(host: str, port: int, period: float) -> str:
    try:
        socket.create_connection((host, port), _PATIENCE).close()
    except OSError as error:
        return error.strerror or str(error)
    return ""


def require(indexes: Iterable[str]) -> None:
    """Raises Unavailable. One behind a proxy is left to uv."""
    for url in dict.fromkeys(uv.name_and_url(index)[1] for index in indexes):
        parts = urlsplit(url)
        if parts.scheme in _PORTS and parts.hostname and not get_environ_proxies(url):
            period = time.monotonic() // _REMEMBERED_SECONDS
            if fault := _fault(parts.hostname, parts.port or _PORTS[parts.scheme], period):
                raise Unavailable(
                    f"The package source failed: {without_credentials(url)} is out of reach "
                    f"({fault}). Name a mirror of it instead, or use a `wheelhouse`."
                )
