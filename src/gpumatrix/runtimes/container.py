"""Runs a stack in Docker. The job and its results travel through the API; no folder is shared."""

import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from docker.models.containers import Container
from docker.models.images import Image

from gpumatrix import archive
from gpumatrix.build import layers, pythons
from gpumatrix.build.image import build_image
from gpumatrix.build.pythons import Python
from gpumatrix.engine import Engine, doing
from gpumatrix.errors import Unavailable
from gpumatrix.gpus import Gpu
from gpumatrix.lock import uv
from gpumatrix.lock.lockfile import Lock
from gpumatrix.matrix.model import Stack
from gpumatrix.runtimes.base import Environment, Worker, path_with, visible
from gpumatrix.runtimes.gpu_access import GpuAccess

_JOB = "gpumatrix-job"
_BEST_SHELL = ["sh", "-c", "command -v bash >/dev/null && exec bash || exec sh"]


class Docker:
    def __init__(self) -> None:
        self.engine = Engine()
        self.access = GpuAccess(self.engine)
        self.engine.reap()

    def built(self, stack: Stack, lock: Lock, source: uv.Source) -> Environment:
        built = build_image(self.engine, stack, lock, source)
        site_packages = f"{layers.PREFIX}/lib/python{stack.python}/site-packages"
        python = Python(f"{layers.PREFIX}/bin/python", stack.python, layers.PREFIX, site_packages)
        environment = ImageEnvironment(self, stack, python, built.tag, built.image)
        environment.dockerfile = built.dockerfile
        return environment

    def existing(self, stack: Stack) -> Environment:
        image = self.engine.image(stack.image)
        if not (found := pythons.described(pythons.survey(self.engine, image))):
            raise Unavailable(f"The image {stack.image} has no python3 or python on its PATH.")
        return ImageEnvironment(self, stack, found[0], stack.image, image)


class ImageEnvironment(Environment):
    runtime = "docker"

    def __init__(
        self, docker: Docker, stack: Stack, python: Python, tag: str, image: Image
    ) -> None:
        super().__init__(stack, python)
        self.name, self.identity = tag, str(image.id)
        self._docker, self._image = docker, image

    @contextmanager
    def _container(
        self, command: Sequence[str], gpus: Sequence[Gpu], **options: Any
    ) -> Iterator[Container]:
        image = str(self._image.id)
        env = {
            # The toolkit's own check would refuse what minor-version compatibility allows.
            "NVIDIA_DISABLE_REQUIRE": "true",
            "NVIDIA_VISIBLE_DEVICES": "void",
            "CUDA_VISIBLE_DEVICES": visible(gpus),
            **self.variables,
        }
        if gpus:
            grant = self._docker.access.grant(gpus, image, self.python.executable)
            options |= grant.options
            if "device_requests" in options:
                env["NVIDIA_VISIBLE_DEVICES"] = visible(gpus)
            if grant.library_folder:
                own = dict(item.split("=", 1) for item in self._image.attrs["Config"]["Env"] or [])
                path = (own | env).get("LD_LIBRARY_PATH", "")
                env["LD_LIBRARY_PATH"] = path_with(path, grant.library_folder)
        engine = self._docker.engine
        with engine.container(image, command, environment=env, shm_size="1g", **options) as made:
            yield made

    @contextmanager
    def launch(self, job: Path, gpus: Sequence[Gpu]) -> Iterator[Worker]:
        with self._container([self.python.executable, f"/{_JOB}"], gpus) as container:
            files = archive.members_of(job, _JOB, follow_links=True)
            container.put_archive("/", archive.stream(files))
            yield _started(container)

    def shell(self, command: Sequence[str], gpus: Sequence[Gpu]) -> int:
        if command:
            with self._container(command, gpus) as container:
                worker = _started(container)
                for out, err in worker.output:
                    sys.stdout.buffer.write(out)
                    sys.stderr.buffer.write(err)
                    sys.stdout.flush()
                    sys.stderr.flush()
                return worker.exit_code()
        if not shutil.which("docker"):
            raise Unavailable("An interactive shell needs the docker program; or give a command.")
        with self._container(_BEST_SHELL, gpus, stdin_open=True, tty=sys.stdin.isatty()) as made:
            return subprocess.call(["docker", "start", "--attach", "--interactive", str(made.id)])


def _started(container: Container) -> Worker:
    chunks = container.attach(stream=True, demux=True)
    container.start()

    def output() -> Iterator[tuple[bytes, bytes]]:
        with doing("follow a container"):
            for out, err in chunks:
                yield out or b"", err or b""

    return Worker(output(), lambda: int(container.wait()["StatusCode"]))
