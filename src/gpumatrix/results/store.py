"""The results folder: results/<cell id>/<time>-<random>.json. Records are only ever added."""

import json
import secrets
import sys
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from gpumatrix.model.axes import REQUIRED_AXES
from gpumatrix.model.record import FORMAT, Record, newest_first
from gpumatrix.results.outcome import Outcome, outcomes
from gpumatrix.util import storage
from gpumatrix.util.errors import BadInput

Found = TypeVar("Found")


def _dump(record: Record) -> str:
    """JSON with a line for each probe and library, so that records read and diff well."""

    def value(item: object) -> str:
        if item and isinstance(item, list):
            return "[\n" + ",\n".join(f"    {json.dumps(entry)}" for entry in item) + "\n  ]"
        return json.dumps(item)

    data = record.model_dump(mode="json", exclude_defaults=True) | {"verdict": record.verdict}
    fields = (f'  "{name}": {value(data[name])}' for name in Record.model_fields if name in data)
    return "{\n" + ",\n".join(fields) + "\n}\n"


def _parsed(content: bytes) -> Record:
    # pydantic's parser is twice as fast, but refuses a byte-order mark and half a surrogate pair.
    with suppress(ValidationError):
        if (record := Record.model_validate_json(content)).format <= FORMAT:
            return record
    data = json.loads(content)
    written = data.get("format") if isinstance(data, dict) else None
    if isinstance(written, int) and written > FORMAT:
        raise ValueError(f"format {written} needs a newer gpumatrix")
    return Record.model_validate(data)


def new_name(time: datetime) -> str:
    """It sorts by time, and two runs at one moment do not share it."""
    return f"{time:%Y%m%dT%H%M%SZ}-{secrets.token_hex(3)}"


def trials_folder(results: Path) -> Path:
    """For the stacks that check and bisect make up. No table reads it."""
    return results / "trials"


def _to_stderr(warning: str) -> None:
    print(warning, file=sys.stderr)


class Store:
    def __init__(self, folder: Path, warn: Callable[[str], None] = _to_stderr) -> None:
        self.folder = folder
        self.warn = cache(warn)  # Each warning is given once.
        self._read: dict[Path, Record | None] = {}

    @property
    def has_records(self) -> bool:
        return any(self.folder.glob("*/*.json"))

    def add(self, record: Record) -> None:
        """It outranks every record that is there now, whatever their dates."""
        if (newest := self.records(record.cell)[:1]) and newest[0].position >= record.time:
            record = record.model_copy(update={"after": newest[0].position})
        path = self.folder / record.cell / f"{new_name(record.time)}.json"
        storage.write_atomically(path, _dump(record))
        self._read[path] = record

    def records(self, cell: str = "*") -> list[Record]:
        """Newest first. A file that cannot be read is reported once, and left alone."""
        paths = sorted(self.folder.glob(f"{cell}/*.json"))
        for path in paths:
            if path not in self._read:
                self._read[path] = self._load(path)
        return sorted(filter(None, (self._read[path] for path in paths)), key=newest_first)

    def _load(self, path: Path) -> Record | None:
        try:
            record = _parsed(path.read_bytes())
            if missing := [axis for axis in REQUIRED_AXES if axis not in record.requested]:
                raise ValueError(f"requested lacks {missing[0]}")
        except ValidationError as error:
            first = error.errors()[0]
            problem = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
        except json.JSONDecodeError:
            problem = "it is cut short, or is not JSON"
        except (OSError, ValueError, RecursionError) as error:
            problem = str(error)
        else:
            if record.is_from_the_future:
                self.warn(f"The record {path} is dated in the future; a clock is wrong.")
            return record
        self.warn(f"Ignoring the record {path}: {problem}.")
        return None


def some_of(folder: Path, found: list[Found]) -> list[Found]:
    """For a command that has nothing to say without a record."""
    if not found:
        raise BadInput(f"{folder} holds no records; `gpumatrix run` writes them.")
    return found


def read_outcomes(folder: Path, *others: Path) -> list[Outcome]:
    """Of a results folder, and of any others that are read beside it."""
    stores = map(Store, (folder, *others))
    return some_of(folder, [outcome for store in stores for outcome in outcomes(store.records())])
