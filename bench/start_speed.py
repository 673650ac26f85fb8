"""Times the commands that should feel instant: --help, plan, and a run with nothing to do."""

import argparse
import tempfile
import time
from pathlib import Path

import docker
import timing
from tabulate import tabulate

REPEATS = 5
UNCHANGED = """
base: {base}
stacks:
  - framework: onnxruntime
    version: 1.26.0
    python: 3.11
    cuda: none
    packages:
      numpy: [2.2.6, 2.3.5]
      six: [1.13.0, 1.14.0, 1.15.0, 1.16.0, 1.17.0]
    env: {{{alternatives}}}
"""


def best(*arguments: object) -> timing.Timed:
    return min((timing.gpumatrix(*arguments) for _ in range(REPEATS)), key=lambda run: run.seconds)


def plan(folder: Path, thousands: int) -> timing.Timed:
    """Every cell is a stack of its own, which is the most work."""
    releases = ", ".join(f"1.{number}" for number in range(5 * thousands))
    (matrix := folder / "large.yaml").write_text(f"""
        hosts: [{{name: a100, driver: 535, gpu: A100}}]
        stacks:
          - framework: torch
            version: [2.5, 2.6, 2.7, 2.8, 2.9, 2.10, 2.11, 2.12, 2.13, 2.14]
            python: [3.11, 3.12]
            cuda: [12.8, 13.0]
            cudnn: [default, 9.10, 9.14, 9.19, 9.24]
            packages: {{numpy: [{releases}]}}
    """)
    done = best("plan", f"--matrix={matrix}", "--json")
    assert len(done.cells) == 1000 * thousands
    return done


def unchanged(folder: Path, base: str) -> tuple[timing.Timed, int]:
    """100 cells in 10 images, each with a record of the full tier; and the containers started."""
    alternatives = ", ".join(f"e{number}: {{NUMBER: {number}}}" for number in range(10))
    folder.mkdir(parents=True, exist_ok=True)
    (matrix := folder / "matrix.yaml").write_text(
        UNCHANGED.format(base=base, alternatives=alternatives)
    )
    run = "run", f"--matrix={matrix}", "--runtime=docker"
    assert len(timing.gpumatrix(*run, "--json").cells) == 100
    since = time.time()
    done = best(*run)
    started = docker.from_env().events(
        since=since, until=time.time(), filters={"event": "start"}, decode=True
    )
    return done, len(list(started))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--base", default="python:3.11-slim-bookworm")
    parser.add_argument("--keep", type=Path, help="a folder in which the 100 records outlive this")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        again, containers = unchanged(given.keep or Path(scratch), given.base)
        runs = {
            "--help": best("--help"),
            **{f"plan, {n},000 cells": plan(Path(scratch), n) for n in (1, 10, 100)},
            f"run, 100 cells unchanged; {containers} containers started": again,
        }
    rows = [[name, run.seconds, run.memory >> 20] for name, run in runs.items()]
    print(tabulate(rows, [f"best of {REPEATS}", "seconds", "MiB"], floatfmt=".2f"))


if __name__ == "__main__":
    main()
