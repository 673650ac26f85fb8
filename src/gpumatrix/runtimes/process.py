"""Runs a stack as a plain process: in a venv of ours, or in the user's own interpreter."""

import copy
import os
import re
import shutil
import subprocess
import tempfile
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from gpumatrix import installers, languages
from gpumatrix.installers.base import Contents
from gpumatrix.installers.compat_driver import added_to_venv
from gpumatrix.knowledge.frameworks import FRAMEWORKS
from gpumatrix.model.gpu import Gpu
from gpumatrix.model.stack import Stack
from gpumatrix.runtimes import driver_files
from gpumatrix.runtimes.base import Environment, Runtime, Worker, path_with, visible
from gpumatrix.util import processes, seals, storage
from gpumatrix.util.errors import Lost, Unavailable
from gpumatrix.util.processes import is_stopped, output_of

# None of these can change a result. LD_LIBRARY_PATH, CUDA_HOME and their kin can.
INHERITED = ("LANG", "LC_ALL", "LOGNAME", "TERM", "TZ", "USER")
_JOB_MARK = "GPUMATRIX_JOB"
_SEARCHED = re.compile(r"PATH$|^LD_PRELOAD$")
_CODE = re.compile(r"\.(py|jl|so[.\d]*)$")
_DAMAGED_BYTECODE = re.compile(r"bad marshal data|marshal data too short|EOF read where")
_SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


class ProcessEnvironment(Environment):
    @abstractmethod
    def process_variables(self, gpus: Sequence[Gpu], home: Path) -> dict[str, str]: ...

    @contextmanager
    def launch(self, job: Path, gpus: Sequence[Gpu]) -> Iterator[Worker]:
        command, own = self.worker_command(str(job)), self.variables
        env = self.process_variables(gpus, job) | {_JOB_MARK: job.name}
        with (
            # Compilers keep caches there, and no kernel may come from an earlier cell's.
            tempfile.TemporaryDirectory(prefix="gpumatrix-", ignore_cleanup_errors=True) as scratch,
            processes.stopped_by(lambda: processes.kill_marked(_JOB_MARK, job.name)),
            processes.started(command, env=env | {"TMPDIR": scratch} | own, cwd=job) as child,
        ):
            yield Worker(output_of(child), child.wait, lambda _: is_stopped(child))

    def shell(self, command: Sequence[str], gpus: Sequence[Gpu]) -> int:
        env = self.process_variables(gpus, Path.home())
        try:
            return subprocess.call(
                self.activated(command or [os.environ.get("SHELL", "sh")]), env=env
            )
        except OSError as error:
            raise Unavailable(f"Cannot start {error.filename}: {error.strerror}.") from error


class Venv(ProcessEnvironment):
    runtime = "venv"

    def __init__(self, contents: Contents) -> None:
        stack = contents.stack
        self.identity = self.identity_of(contents)
        self._installer = installers.of(stack)
        installation = self._installer.install(contents)
        super().__init__(stack, added_to_venv(installation, contents))
        self.name, self.own_wheels = self.installation.prefix, contents.own

    @staticmethod
    def identity_of(contents: Contents) -> str:
        stack = contents.stack
        has_own_base = stack.base_template != FRAMEWORKS[stack.framework].default_base
        if stack.system_packages or (stack.libraries == "system" and has_own_base):
            what = "`system_packages`" if stack.system_packages else f"CUDA from {stack.base}"
            raise Unavailable(f"The stack needs {what}, which a venv cannot give; use Docker.")
        name = installers.of(stack).folder_of(contents).name
        return f"{name}-{storage.digest(_surroundings(stack))}"

    @contextmanager
    def private(self) -> Iterator[Environment]:
        shared = Path(self.installation.prefix, self._installer.changeable)
        with storage.scratch_folder() as scratch:
            own = shutil.copytree(shared, scratch / "own", symlinks=True, copy_function=_cloned)

            def moved(text: str) -> str:
                return text.replace(str(shared), str(own))

            for script in own.glob("bin/*"):
                if script.is_file() and not script.is_symlink() and _is_script(script):
                    script.write_bytes(os.fsencode(moved(os.fsdecode(script.read_bytes()))))
            copied, found = copy.copy(self), self.installation
            copied.installation = replace(
                found, executable=moved(found.executable), prefix=moved(found.prefix)
            )
            copied.variables = {name: moved(value) for name, value in self.variables.items()}
            yield copied

    def check_intact(self, log: str) -> None:
        folder = Path(self.installation.prefix)
        if _DAMAGED_BYTECODE.search(log):
            for cache in list(folder.rglob("__pycache__")):
                shutil.rmtree(cache, ignore_errors=True)
            raise Lost("The venv's bytecode was damaged.", log)
        if not seals.is_intact(folder, self._installer.written_as_it_runs):
            raise Lost("The venv's files changed while the cell ran.", log)

    def process_variables(self, gpus: Sequence[Gpu], home: Path) -> dict[str, str]:
        env = {
            **{name: os.environ[name] for name in INHERITED if name in os.environ},
            "PATH": f"{Path(self.installation.executable).parent}:{_SYSTEM_PATH}",
            "HOME": str(home),  # So that no kernel comes from an earlier cell's compile cache.
            "CUDA_VISIBLE_DEVICES": visible(gpus),
            **self.variables,
        }
        if gpus:
            folder = _driver_folder(gpus[0].driver)
            env["LD_LIBRARY_PATH"] = path_with(env.get("LD_LIBRARY_PATH", ""), folder)
        return env


class Venvs(Runtime):
    makes = (Venv.runtime,)

    def built(self, contents: Contents) -> Venv:
        return Venv(contents)

    def recall(self, contents: Contents) -> str:
        return Venv.identity_of(contents)


class Interpreter(ProcessEnvironment):
    """An environment as it is, with the variables of the shell that started gpumatrix."""

    runtime = "interpreter"
    identity = None

    def __init__(self, stack: Stack, folder: Path) -> None:
        language = languages.of(stack.framework)
        super().__init__(stack, language.on_this_machine(stack.interpreter, folder))
        self.name = self.installation.executable

    def process_variables(self, gpus: Sequence[Gpu], home: Path) -> dict[str, str]:
        path = f"{Path(self.installation.executable).parent}:{os.environ.get('PATH', _SYSTEM_PATH)}"
        ours = {"PATH": path, "CUDA_VISIBLE_DEVICES": visible(gpus)}
        return {**os.environ, **ours, **self.variables}


def _surroundings(stack: Stack) -> list[object]:
    """What a venv takes from this machine: compilers, and the files that its variables name."""
    named = [shutil.which(compiler, path=_SYSTEM_PATH) or "" for compiler in ("cc", "g++")]
    named += ":".join(value for name, value in stack.env if _SEARCHED.search(name)).split(":")
    files = [Path(name) for name in named if name.startswith("/")]
    files += [f for folder in files for f in sorted(folder.glob("*")) if _CODE.search(f.name)]
    return [(f, f.stat().st_size, f.stat().st_mtime_ns) for f in files if f.is_file()]


def _is_script(file: Path) -> bool:
    with file.open("rb") as opened:
        return opened.read(2) == b"#!"


def _cloned(source: str, target: str) -> None:
    """A link is quick, but an edit in place would reach the original. So text is copied."""
    is_text = source.endswith((".py", ".pth", ".toml", ".cfg")) or Path(source).parent.name == "bin"
    (shutil.copy2 if is_text else storage.link_or_copy)(source, target)


def _driver_folder(driver: str) -> Path:
    """Links to the driver alone, for hosts that find it only through LD_LIBRARY_PATH."""
    files = driver_files.libraries(driver)

    def link(folder: Path) -> None:
        for name, file in files.items():
            (folder / name).symlink_to(file)

    return storage.make_once(storage.cache("drivers") / storage.digest(files), link)
