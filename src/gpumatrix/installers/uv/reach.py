"""Whether an index answers at all. uv would try it again and again, for each package in turn."""

import asyncio
import time
from collections.abc import Iterable
from functools import cache
from urllib.parse import urlsplit

from requests.utils import get_environ_proxies

from gpumatrix.util import uv
from gpumatrix.util.errors import Unavailable
from gpumatrix.util.privacy import without_credentials

_PATIENCE = 10
_REMEMBERED_SECONDS = 30
_PORTS = {"http": 80, "https": 443}


async def _connect(host: str, port: int) -> None:
    """The limit is for all of the host's addresses together."""
    async with asyncio.timeout(_PATIENCE):
        _, writer = await asyncio.open_connection(host, port, happy_eyeballs_delay=0.25)
    writer.close()


@cache
def _fault(host: str, port: int, period: float) -> str:
    try:
        asyncio.run(_connect(host, port))
    except OSError as error:
        return str(error) or f"no answer in {_PATIENCE} s"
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
