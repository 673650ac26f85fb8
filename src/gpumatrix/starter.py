"""The files that `gpumatrix init` writes."""

from collections.abc import Sequence

from gpumatrix import knowledge, versions
from gpumatrix.gpus import Gpu
from gpumatrix.matrix.model import RUNNING_PYTHON
from gpumatrix.plan.rules import Setup, obstacle

_MATRIX = """\
# `gpumatrix plan` lists these cells, and `gpumatrix run` measures them.
schema: 1

stacks:                       # An axis takes one value or a list; lists multiply.
  - framework: torch
    version: {version:<17}# A series means its newest release; also latest, "last 3".
    python: {python}
    cuda: {cuda:<20}# Also none, for the CPU build.
    # cudnn: [default, latest]
    tags: [quick]

  # - framework: jax
  #   cuda: {major}

# hosts:                      # Left out: this machine.
#   - {{name: local}}
#   - {{name: old-v100, driver: 470.82.01, gpu: V100}}    # Out of reach: predictions only.
"""
NOXFILE = '''\
"""`nox` measures matrix.yaml, and `nox -l` lists a session for each cell."""

from pathlib import Path

from gpumatrix.nox import add_sessions

add_sessions(Path(__file__).with_name({matrix!r}))
'''


def starting_matrix(present: Sequence[Gpu]) -> str:
    """The newest torch that the rules allow on this machine, by choice its default build."""
    gpu = present[0] if present else None
    hardware = {"driver": gpu.driver, "capability": gpu.capability} if gpu else {}
    newest_first = knowledge.releases("torch")[::-1]
    candidates = [(run.last, run.build(run.default)) for run in newest_first]
    candidates += [(run.last, build) for run in newest_first for build in run.builds]
    setups = [
        Setup("torch", version, RUNNING_PYTHON, build.cuda, build.cudnn, **hardware)  # type: ignore[arg-type]
        for version, build in candidates
        if build
    ]
    chosen = next((setup for setup in setups if not obstacle(setup)), setups[0])
    return _MATRIX.format(
        version=chosen.version,
        python=RUNNING_PYTHON,
        cuda=chosen.cuda,
        major=versions.shorten(chosen.cuda, 1),
    )
