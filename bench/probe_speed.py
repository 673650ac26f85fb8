"""Times one cell's tiers against the obvious alternatives. Takes --matrix, --only, --share-gpu."""

import random
import statistics
import sys
import tempfile

import timing
from tabulate import tabulate

SAMPLED_PROBES = 6
BARE_TORCH = """
import torch
device = "cuda" if torch.cuda.is_available() else "cpu"
torch.nn.Conv2d(3, 8, 3).to(device)(torch.ones(1, 3, 9, 9, device=device)).sum().item()
"""


def main(options: list[str], results: str) -> None:
    def gpumatrix(*arguments: str) -> tuple[float, dict]:
        fixed = ["--runtime=venv", f"--results={results}", "--json"]
        own = [o for o in options if arguments[0] == "run" or o != "--share-gpu"]
        done = timing.gpumatrix(*arguments, *fixed, *own)
        if len(done.cells) != 1:
            sys.exit("Select one cell with --only.")
        return done.seconds, done.cells[0]

    python = gpumatrix("build")[1]["venv"] + "/bin/python"
    gpumatrix("run")  # Warms the references and the bytecode.
    core = min(gpumatrix("run", "--rerun", "--tier=core")[0] for _ in range(3))
    full, cell = gpumatrix("run", "--rerun")
    ran = [probe["id"] for probe in cell["probes"] if probe["device"]]
    sample = random.Random(0).sample(ran, SAMPLED_PROBES)
    apart = len(ran) * statistics.mean(
        gpumatrix("run", "--rerun", f"--probe={p}")[0] for p in sample
    )

    rows = [
        ["core tier", core, ""],
        [f"full tier, {len(ran)} probes", full, ""],
        [
            "a process for each probe, from a sample",
            apart,
            f"{apart / full:.1f} times the full tier",
        ],
    ]
    if cell["framework"] == "torch":
        bare = min(timing.timed(python, "-c", BARE_TORCH).seconds for _ in range(3))
        rows.append(
            ["import torch, one convolution", bare, f"core takes {core / bare:.1f} times this"]
        )
    print(f"{cell['framework']} {cell['version']} on {cell['gpu'] or 'the CPU'}")
    print(tabulate(rows, ["", "seconds", ""], floatfmt=".1f"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1:], folder)
