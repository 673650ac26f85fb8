"""Counts the calls that a hunt judges each second, plan by plan."""

import argparse
import sys
import tempfile
from pathlib import Path

import timing
from tabulate import tabulate

from gpumatrix.results import hunts

SMALL = ("tables", "kernels")


def main(options: list[str], results: Path) -> None:
    timing.gpumatrix("hunt", *options, f"--results={results}")
    for record in hunts.read_all(results, sys.exit):
        tally = record.tally
        rows = [
            [name, each.calls, each.calls / tally.seconds] for name, each in tally.plans.items()
        ]
        small = sum(each.calls for name, each in tally.plans.items() if name in SMALL)
        rows.append(["small calls, in all", small, small / tally.seconds])
        print(f"{record.cell} on {record.host.gpu or 'the CPU'}, for {tally.seconds:.0f} s")
        print(tabulate(rows, ["plan", "calls", "each second"], floatfmt=".1f"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--matrix", default="matrix.yaml")
    parser.add_argument("--only", required=True, help="Selects the cells.")
    parser.add_argument("--runtime", choices=["docker", "venv"], default="venv")
    parser.add_argument("--seconds", default="120")
    chosen = vars(parser.parse_args())
    with tempfile.TemporaryDirectory() as folder:
        main([f"--{name}={value}" for name, value in chosen.items()], Path(folder))
