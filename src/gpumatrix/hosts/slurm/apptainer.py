"""A stack's image as a file on the shared file system, and the way into it."""

import os
import shutil
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

from gpumatrix import languages
from gpumatrix.hosts.remote import images
from gpumatrix.hosts.remote.allocation import Allocation
from gpumatrix.hosts.remote.environment import RemoteEnvironment
from gpumatrix.model.gpu import Gpu
from gpumatrix.model.installation import Installation
from gpumatrix.model.stack import Stack
from gpumatrix.runtimes.base import Environment, Worker
from gpumatrix.runtimes.docker.container import ImageEnvironment
from gpumatrix.util import processes, storage, usage
from gpumatrix.util.errors import Unavailable
from gpumatrix.util.logs import last_words
from gpumatrix.util.shells import PATIENCE

Source = Callable[[], AbstractContextManager[str]]

_FILE = "image.sif"
_JOB = "/gpumatrix-job"
_BUILD_LIMIT = 7200
_DRIVER_FOLDER = "/.singularity.d/libs"
# No home folder, no variables, and none of the folders that the cluster binds into every container.
_APART = ("--containall", "--no-privs", "--no-mount=bind-paths,hostfs,cwd")
_EXEC = ("apptainer", "--silent", "--nocolor", "exec", *_APART)
_builds = threading.Semaphore(2)  # Each takes every core, and three times the image's size on disk.


def is_installed() -> bool:
    return bool(shutil.which("apptainer"))


def _made(key: str, source: Source) -> Path:
    def build(folder: Path) -> None:
        with _builds, source() as origin, storage.scratch_folder() as scratch:
            command = ["apptainer", "build", "--disable-cache", str(folder / _FILE), origin]
            variables = {"APPTAINER_TMPDIR": str(scratch), **os.environ}
            done = processes.run(command, _BUILD_LIMIT, variables)
        if done.returncode:
            raise Unavailable(f"Apptainer made no image: {last_words(done.stderr)}", done.stderr)

    usage.hold(folder := storage.cache("apptainer") / key)
    return storage.make_once(folder, build, movable=True) / _FILE


class Image(Environment):
    """It runs only in a job. `source` gives what Apptainer makes it from, once that is needed."""

    runtime = "apptainer"
    is_image = True

    def __init__(self, stack: Stack, installation: Installation, key: str, source: Source) -> None:
        super().__init__(stack, installation)
        self._key, self._source = key, source

    def file(self) -> Path:
        return _made(self._key, self._source)

    def launch(self, job: Path, gpus: Sequence[Gpu]) -> AbstractContextManager[Worker]:
        raise TypeError("An Apptainer image can be launched only in an allocation.")

    def shell(self, command: Sequence[str], gpus: Sequence[Gpu]) -> int:
        raise TypeError("An Apptainer image can be entered only in an allocation.")


def converted(stack: Stack, built: ImageEnvironment) -> Image:
    @contextmanager
    def source() -> Iterator[str]:
        with images.saved(built.docker.engine, built.image.id) as file:
            yield f"docker-archive:{file}"

    image = Image(stack, built.installation, images.short(built.image.id), source)
    image.name, image.identity = built.name, built.identity
    image.dockerfile, image.own_wheels = built.dockerfile, built.own_wheels
    return image


def pulled(stack: Stack) -> Image:
    """An `image` stack where there is no Docker. As there, a tag is pulled once."""
    key, language = storage.digest(stack.image), languages.of(stack.framework)

    def source() -> AbstractContextManager[str]:
        return nullcontext(f"docker://{stack.image}")

    file = _made(key, source)

    def ask(command: Sequence[str]) -> str:
        done = processes.run([*_EXEC, file, *command], PATIENCE)
        if done.returncode:
            raise Unavailable(f"Apptainer cannot run the image: {last_words(done.stderr)}")
        return done.stdout + done.stderr

    if not (installation := language.in_image(ask)):
        raise Unavailable(f"The image {stack.image} has no {language.name} on its PATH.")
    image = Image(stack, installation, key, source)
    image.name, image.identity = stack.image, storage.digest(key, file.stat().st_mtime_ns)
    return image


class Contained(RemoteEnvironment):
    def __init__(self, stack: Stack, image: Image, allocation: Allocation) -> None:
        super().__init__(stack, image, allocation, _DRIVER_FOLDER)
        self._file = image.file()

    def inside(self, job: str, gpus: Sequence[Gpu]) -> list[str]:
        # Without a workdir, /tmp and the home folder would have 64 MB between them.
        folders = [f"--bind={job}:{_JOB}", f"--workdir={job}"]
        return [*_EXEC, *folders, *(["--nv"] if gpus else []), str(self._file)]

    def worker_command(self, job: str) -> list[str]:
        return super().worker_command(_JOB)
