"""results/hunts/<cell id>/<time>-<random>/ holds a hunt's record, and files for each finding."""

from collections.abc import Callable, Iterator
from pathlib import Path

from pydantic import ValidationError

from gpumatrix.model.hunt import FORMAT, Found, HuntRecord
from gpumatrix.probes.model import Reproducer
from gpumatrix.results.store import new_name
from gpumatrix.util import storage

FAMILY = "finding"
_RECORD = "hunt.json"


def hunts_folder(results: Path) -> Path:
    """No table reads it."""
    return results / "hunts"


def new_folder(results: Path, record: HuntRecord) -> Path:
    return hunts_folder(results) / record.cell / new_name(record.time)


def script_path(folder: Path, found: Found) -> Path:
    return folder / f"{found.id}.py"


def report_path(folder: Path, found: Found) -> Path:
    return folder / f"{found.id}.md"


def write(folder: Path, record: HuntRecord) -> None:
    """It is written again as the hunt goes on, so that an interrupt loses nothing."""
    storage.write_atomically(folder / _RECORD, record.model_dump_json(indent=1) + "\n")


def read_all(results: Path, warn: Callable[[str], None]) -> Iterator[HuntRecord]:
    for path in sorted(hunts_folder(results).glob(f"*/*/{_RECORD}")):
        try:
            record = HuntRecord.model_validate_json(path.read_bytes())
        except (OSError, ValidationError):
            warn(f"Ignoring {path}: it is not the record of a hunt.")
            continue
        if record.format > FORMAT:
            warn(f"Ignoring {path}: format {record.format} needs a newer gpumatrix.")
        else:
            yield record


def reproducer(record: HuntRecord, found: Found) -> Reproducer:
    return Reproducer(
        f"{FAMILY}/{found.id}",
        record.framework,
        found.source,
        devices=(record.device,),
        variables=tuple(found.variables.items()),
    )


def reproducers(results: Path, warn: Callable[[str], None]) -> list[Reproducer]:
    """Every finding on record, as the newest hunt that met it had it."""
    records = sorted(read_all(results, warn), key=lambda record: record.time)
    return list({f.id: reproducer(each, f) for each in records for f in each.findings}.values())
