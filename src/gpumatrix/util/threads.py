"""Work side by side. Each thread sees the context variables of the one that started it."""

import contextvars
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from gpumatrix.util import processes
from gpumatrix.util.errors import Unavailable

Item = TypeVar("Item")
Done = TypeVar("Done")


def _result(future: Future[Done]) -> Done:
    """The kernel may give Ctrl-C to another thread, and Python acts on it only once we wake."""
    while not future.done():
        wait([future], timeout=0.2)
    return future.result()


@contextmanager
def ahead(
    jobs: Sequence[Callable[[], Done]], workers: int = 0
) -> Iterator[list[Callable[[], Done]]]:
    """Start the jobs, and give for each a function that waits for its result.

    An interrupt or a fault of ours stops every process and container before it spreads.
    """
    pool = ThreadPoolExecutor(workers or len(jobs) or 1)
    try:
        futures = [pool.submit(contextvars.copy_context().run, job) for job in jobs]
        yield [partial(_result, future) for future in futures]
    except (Unavailable, OSError):  # These end one cell, and the others go on.
        raise
    except BaseException:
        pool.shutdown(wait=False, cancel_futures=True)
        processes.interrupt_all()
        raise
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def side_by_side(work: Callable[[Item], Done], items: Sequence[Item], workers: int) -> list[Done]:
    """Like map, on that many threads."""
    with ahead([partial(work, item) for item in items], workers) as results:
        return [result() for result in results]


def once(work: Callable[..., Done]) -> Callable[..., Done]:
    """Remembers each answer, and each Unavailable. Threads with the same question wait for one."""
    locks: defaultdict[Hashable, threading.Lock] = defaultdict(threading.Lock)
    answers: dict[Hashable, Done | Unavailable] = {}

    def remembering(*arguments: Any) -> Done:
        with locks[arguments]:
            if arguments not in answers:
                try:
                    answers[arguments] = work(*arguments)
                except Unavailable as error:
                    answers[arguments] = error
        if isinstance(answer := answers[arguments], Unavailable):
            raise Unavailable(str(answer), answer.log)
        return answer

    return remembering
