"""Times one cell's tiers against a bare start of torch, and against a process for each probe."""

import argparse
import random
import statistics
import sys
import tempfile
from functools import partial

import timing
from tabulate import tabulate

SAMPLED_PROBES = 6
BARE_TORCH = """
import torch
device = "cuda" if torch.cuda.is_available() else "cpu"
torch.nn.Conv2d(3, 8, 3).to(device)(torch.ones(1, 3, 9, 9, device=device)).sum().item()
"""
# Runs inside the cell, so that none of gpumatrix's own time counts for the bare start.
STOPWATCH = """
import subprocess, sys, time
started = time.perf_counter()
subprocess.run([sys.executable, "-c", sys.argv[1]], check=True)
print(time.perf_counter() - started)
"""


def bare_start(selection: list[str]) -> float:
    done = timing.gpumatrix("shell", *selection, "--", "python", "-c", STOPWATCH, BARE_TORCH)
    return float(done.output.split()[-1])


def starts(selection: list[str], results: str, turns: int) -> None:
    """In turns, so that a slow spell of the machine falls on all runtimes alike."""
    ways = {name: [*selection, f"--runtime={name}"] for name in ("venv", "mount", "docker")}

    def core(way: list[str]) -> float:
        return timing.gpumatrix(
            "run", *way, f"--results={results}", "--rerun", "--tier=core"
        ).seconds

    seen = [{name: (core(w), bare_start(w)) for name, w in ways.items()} for _ in range(turns)]
    rows = [[name, *map(min, zip(*(turn[name] for turn in seen), strict=True))] for name in ways]
    print(tabulate(rows, [f"best of {turns}, seconds", "core tier", "bare start"], floatfmt=".2f"))


def main(selection: list[str], results: str) -> None:
    def run(*options: str) -> timing.Timed:
        return timing.gpumatrix("run", *selection, f"--results={results}", "--json", *options)

    if len(timing.gpumatrix("build", *selection, "--json").cells) != 1:
        sys.exit("Select one cell with --only.")
    (cell,) = run().cells  # Warms the references, and a venv's bytecode.
    ran = [probe for probe in cell["probes"] if probe["device"]]
    # One that fails is run twice, and would inflate the baseline.
    if not (passed := [probe["id"] for probe in ran if probe["status"] == "pass"]):
        sys.exit(f"No probe passed. {cell['reason']}")

    core = min(run("--rerun", "--tier=core").seconds for _ in range(3))
    bare = min(bare_start(selection) for _ in range(3)) if cell["framework"] == "torch" else None
    full = run("--rerun").seconds
    sample = random.Random(0).sample(passed, min(SAMPLED_PROBES, len(passed)))
    overhead = run().seconds  # gpumatrix's own start is no part of a process for each probe.
    each = statistics.mean(run("--rerun", f"--probe={p}").seconds for p in sample) - overhead

    rows = [
        ["core tier", core, ""],
        [f"full tier, {len(ran)} probes", full, ""],
        ["a process for each", each * len(ran), f"{each * len(ran) / full:.1f} times full"],
    ]
    if bare:
        rows.append(["import torch, one convolution", bare, f"core is {core / bare:.2f} times it"])
    where = cell["gpu"] or "the CPU"
    print(f"{cell['framework']} {cell['version']} on {where}, {cell['runtime']}: {cell['verdict']}")
    print(tabulate(rows, ["", "seconds", ""], floatfmt=".1f"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--matrix", default="matrix.yaml")
    parser.add_argument("--only", required=True, help="Selects one cell.")
    parser.add_argument("--runtime", choices=["docker", "mount", "venv"], default="venv")
    parser.add_argument(
        "--starts",
        nargs="?",
        type=int,
        const=6,
        metavar="TURNS",
        help="Compare torch's start in each runtime.",
    )
    chosen = vars(parser.parse_args())
    turns = chosen.pop("starts")
    benchmark = partial(starts, turns=turns) if turns else main
    with tempfile.TemporaryDirectory() as folder:
        benchmark([f"--{name}={value}" for name, value in chosen.items()], folder)
