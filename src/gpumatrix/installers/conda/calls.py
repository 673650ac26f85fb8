"""Waits for py-rattler. It is large, so this package imports it only where it is called."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, TypeVar

from gpumatrix.util import processes
from gpumatrix.util.errors import Conflict, Unavailable
from gpumatrix.util.logs import clean
from gpumatrix.util.privacy import without_credentials

if TYPE_CHECKING:
    from rattler.networking import Client

T = TypeVar("T")
_PATIENCE = 3600  # For a whole download.


def wait(what: str, work: Callable[[], Awaitable[T]]) -> T:
    """Raises Unavailable for whatever py-rattler raises, since it is the source that failed."""

    async def interruptible() -> T:
        task = asyncio.ensure_future(work())
        while not (await asyncio.wait([task], timeout=0.2))[0]:
            processes.check_interrupt()
        return task.result()

    try:
        return asyncio.run(interruptible())
    except Exception as error:
        if not type(error).__module__.startswith("rattler") and not isinstance(error, RuntimeError):
            raise
        said = clean(without_credentials(" ".join(re.sub("[├└│─]", " ", str(error)).split())))
        if type(error).__name__ == "SolverError":
            raise Conflict(said.removeprefix("Cannot solve the request because of: ")) from None
        raise Unavailable(f"{what}: {said}") from None


def client() -> "Client":
    from rattler.networking import Client

    return Client.default_client(max_retries=2, timeout=_PATIENCE)
