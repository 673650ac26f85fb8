"""Runs a stack as a plain process: in a venv of ours, or in the user's own interpreter."""

import os
import selectors
import subprocess
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from gpumatrix import processes, storage
from gpumatrix.build import pythons
from gpumatrix.build.pythons import Python
from gpumatrix.build.venv import build_venv
from gpumatrix.errors import Unavailable
from gpumatrix.gpus import Gpu
from gpumatrix.lock import uv
from gpumatrix.lock.lockfile import Lock
from gpumatrix.matrix.model import DEFAULT_BASE, Stack
from gpumatrix.runtimes import driver_files
from gpumatrix.runtimes.base import Environment, Worker, path_with, visible

# None of these can change a result. LD_LIBRARY_PATH, CUDA_HOME and their kin can.
INHERITED = ("LANG", "LC_ALL", "LOGNAME", "TERM", "TMPDIR", "TZ", "USER")
_SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


class ProcessEnvironment(Environment):
    @abstractmethod
    def process_variables(self, gpus: Sequence[Gpu], home: Path) -> dict[str, str]: ...

    @contextmanager
    def launch(self, job: Path, gpus: Sequence[Gpu]) -> Iterator[Worker]:
        command = [self.python.executable, str(job)]
        with processes.started(command, self.process_variables(gpus, job), cwd=job) as process:
            yield Worker(_output(process), process.wait)

    def shell(self, command: Sequence[str], gpus: Sequence[Gpu]) -> int:
        env = self.process_variables(gpus, Path.home())
        try:
            return subprocess.call(command or [os.environ.get("SHELL", "sh")], env=env)
        except OSError as error:
            raise Unavailable(f"Cannot start {error.filename}: {error.strerror}.") from error


class Venv(ProcessEnvironment):
    runtime = "venv"

    def __init__(self, stack: Stack, lock: Lock, source: uv.Source) -> None:
        has_own_base = stack.base != DEFAULT_BASE.format(python=stack.python)
        if stack.system_packages or (stack.libraries == "system" and has_own_base):
            what = "`system_packages`" if stack.system_packages else f"CUDA from {stack.base}"
            raise Unavailable(f"The stack needs {what}, which a venv cannot give; use Docker.")
        folder = build_venv(stack, lock, source)
        site_packages = str(folder / f"lib/python{stack.python}/site-packages")
        executable = str(folder / "bin/python")
        super().__init__(stack, Python(executable, stack.python, str(folder), site_packages))
        self.name, self.identity = str(folder), folder.name

    def process_variables(self, gpus: Sequence[Gpu], home: Path) -> dict[str, str]:
        env = {
            **{name: os.environ[name] for name in INHERITED if name in os.environ},
            "PATH": f"{self.python.prefix}/bin:{_SYSTEM_PATH}",
            "VIRTUAL_ENV": self.python.prefix,
            "HOME": str(home),  # So that no kernel comes from an earlier cell's compile cache.
            "CUDA_VISIBLE_DEVICES": visible(gpus),
            **self.variables,
        }
        if gpus:
            folder = _driver_folder(gpus[0].driver)
            env["LD_LIBRARY_PATH"] = path_with(env.get("LD_LIBRARY_PATH", ""), folder)
        return env


class Interpreter(ProcessEnvironment):
    """An environment as it is, with the variables of the shell that started gpumatrix."""

    runtime = "interpreter"
    identity = None

    def __init__(self, stack: Stack, executable: str) -> None:
        done = processes.run([executable, "-c", pythons.DESCRIBE], timeout=60)
        if not (found := pythons.described(done.stdout)):
            raise Unavailable(f"{executable} is not a working Python.", done.stderr)
        super().__init__(stack, found[0])
        self.name = executable

    def process_variables(self, gpus: Sequence[Gpu], home: Path) -> dict[str, str]:
        path = f"{Path(self.python.executable).parent}:{os.environ.get('PATH', _SYSTEM_PATH)}"
        ours = {"PATH": path, "CUDA_VISIBLE_DEVICES": visible(gpus)}
        return {**os.environ, **ours, **self.variables}


def _driver_folder(driver: str) -> Path:
    """Links to the driver alone, for hosts that find it only through LD_LIBRARY_PATH."""
    files = driver_files.libraries(driver)

    def link(folder: Path) -> None:
        for name, file in files.items():
            (folder / name).symlink_to(file)

    return storage.make_once(storage.cache("drivers") / storage.digest(files), link)


def _output(process: "subprocess.Popen[bytes]") -> Iterator[tuple[bytes, bytes]]:
    assert process.stdout is not None
    assert process.stderr is not None
    with selectors.DefaultSelector() as selector:
        selector.register(process.stdout, selectors.EVENT_READ)
        selector.register(process.stderr, selectors.EVENT_READ)
        while selector.get_map():
            ended = process.poll() is not None
            if ended:  # A child that it left behind would hold the pipes open.
                processes.kill_group(process)
            if not (ready := selector.select(timeout=0.2)) and ended:
                return
            for key, _ in ready:
                if not (chunk := os.read(key.fd, 1 << 20)):
                    selector.unregister(key.fileobj)
                yield (chunk, b"") if key.fileobj is process.stdout else (b"", chunk)
