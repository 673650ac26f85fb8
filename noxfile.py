"""`./noxw` measures the quick cells. `./noxw -l` lists every session."""

import sys

import nox

from gpumatrix.nox import add_sessions

QUICK = ".gpumatrix/quick"
PYPROJECT = nox.project.load_toml("pyproject.toml")

nox.options.default_venv_backend = "uv"
nox.options.reuse_venv = "yes"

add_sessions(
    "matrix.yaml",
    ["--only=tag=quick", "--tier=core", f"--results={QUICK}/results", f"--locks={QUICK}/locks"],
)


def install(session: nox.Session, group: str) -> None:
    tools = nox.project.dependency_groups(PYPROJECT, group)
    session.install("--system-certs", "--editable=.", *tools)


@nox.session(default=False)
def tests(session: nox.Session) -> None:
    """Run the tests. `-- -m "not slow"` leaves out those with real frameworks and images."""
    install(session, "test")
    session.run("pytest", *session.posargs)


@nox.session(default=False, venv_backend="none")
def bench(session: nox.Session) -> None:
    """Time the probe suite in one cell: `-- --only framework=torch,version=2.11`."""
    session.run(sys.executable, "bench/probe_speed.py", *session.posargs)


@nox.session(default=False)
def lint(session: nox.Session) -> None:
    """Check style with ruff, and types with mypy."""
    install(session, "lint")
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")
    session.run("mypy")
