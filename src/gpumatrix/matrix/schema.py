"""The shape of matrix.yaml."""

from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator as Checked
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError
from pydantic_core import ErrorDetails

from gpumatrix.errors import suggest
from gpumatrix.matrix import values
from gpumatrix.matrix.model import DEFAULT, DEFAULT_BASE, LATEST, RUNNING_PYTHON
from gpumatrix.matrix.reader import Document, Location

T = TypeVar("T")


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _as_alternatives(value: object) -> object:
    """A plain mapping of variables is one alternative with no name."""
    if not isinstance(value, dict):
        return value
    named = [isinstance(item, dict) for item in value.values()]
    if any(named) and not all(named):
        raise ValueError("give variables or named alternatives, not both; {} is an empty one")
    return value if any(named) else {"": value}


def _canonical_names(packages: dict[str, list[str]]) -> dict[str, list[str]]:
    canonical = {values.package_name(name): wanted for name, wanted in packages.items()}
    if len(canonical) < len(packages):
        raise ValueError("names one package twice, in two spellings")
    return canonical


Several = Annotated[list[T], BeforeValidator(_as_list)]
Axis = Annotated[Several[T], Field(min_length=1)]
Line = Annotated[str, Checked(values.line)]
Image = Annotated[str, Checked(values.image)]
Variables = dict[
    Annotated[str, Checked(values.variable_name)], Annotated[str, Field(pattern=r"^[^\x00]*$")]
]
Packages = dict[str, Axis[Annotated[str, Checked(values.package_version)]]]


class Entry(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class StackEntry(Entry):
    framework: Axis[Annotated[str, Checked(values.framework)]]
    version: Axis[Annotated[str, Checked(values.version)]] = [LATEST]
    python: Axis[Annotated[str, Checked(values.python)]] = [RUNNING_PYTHON]
    cuda: Axis[Annotated[str, Checked(values.cuda)]] = [DEFAULT]
    cudnn: Axis[Annotated[str, Checked(values.cudnn)]] = [DEFAULT]
    libraries: Axis[Annotated[str, Checked(values.libraries)]] = ["wheels"]
    packages: Annotated[Packages, Checked(_canonical_names)] = {}
    system_packages: Several[Annotated[str, Checked(values.system_package)]] = []
    env: Annotated[dict[str, Variables], BeforeValidator(_as_alternatives)] = {"": {}}
    base: Axis[Image] = [""]
    index: Axis[Annotated[str, Checked(values.index)]] = [""]
    image: Axis[Image] = [""]
    interpreter: Axis[Line] = [""]
    gpus: Annotated[int, Field(ge=1, le=64)] = 1
    name: Line = ""
    tags: Several[Line] = []


class HostEntry(Entry):
    name: Line
    devices: Axis[Annotated[str, Checked(values.device)]] = []
    driver: Annotated[str, Checked(values.driver)] = ""
    gpu: Line = ""


class SelectorEntry(BaseModel):
    model_config = ConfigDict(extra="allow", frozen=True)
    __pydantic_extra__: dict[str, Axis[str]]


class ExpectEntry(SelectorEntry):
    reason: Line
    probe: Line = ""
    status: Literal["", "wrong", "raised", "crashed", "timeout"] = ""


class MatrixFile(Entry):
    schema_version: Annotated[Literal["1"], Field(alias="schema")] = "1"
    base: Image = DEFAULT_BASE
    wheelhouse: Line = ""
    stacks: Annotated[list[StackEntry], Field(min_length=1)]
    hosts: Annotated[list[HostEntry], Field(min_length=1)] = [HostEntry(name="local")]
    exclude: list[SelectorEntry] = []
    expect: list[ExpectEntry] = []


_SECTIONS: dict[str, type[BaseModel]] = {
    "stacks": StackEntry,
    "hosts": HostEntry,
    "exclude": SelectorEntry,
    "expect": ExpectEntry,
}
_EXPECTED = {
    "string_type": "expected a single value",
    "list_type": "expected a list",
    "dict_type": "expected a mapping",
    "model_type": "expected a mapping",
    "too_short": "must not be empty",
    "int_parsing": "expected a whole number",
    "int_type": "expected a whole number",
    "string_pattern_mismatch": "must not hold a NUL character",
}


def _message(error: ErrorDetails, model: type[BaseModel]) -> str:
    key = str(error["loc"][-1]) if error["loc"] else ""
    match error["type"]:
        case "extra_forbidden":
            keys = [field.alias or name for name, field in model.model_fields.items()]
            return f"unknown key; {suggest(key, keys)}"
        case "missing":
            return f"`{key}` is missing"
        case "value_error":
            return str(error["ctx"]["error"])
        case "literal_error" if key == "schema":
            return "this gpumatrix reads schema 1; a later schema needs a newer gpumatrix"
        case _ if error["input"] is None:
            return 'has no value; give one ("" is empty text) or remove the key'
    return _EXPECTED.get(error["type"], error["msg"].replace("'', ", ""))


def _report(document: Document, model: type[BaseModel], at: Location, error: ErrorDetails) -> None:
    document.add_fault(
        (*at, *(part for part in error["loc"] if part != "")), _message(error, model)
    )


def sound_entries(document: Document, section: str) -> dict[int, Any]:
    """A section's entries by position, less their faulty keys, which are reported.

    What is left of an entry can still be checked for sense, so that one run lists every fault.
    """
    model = _SECTIONS[section]
    items = document.data.get(section) if isinstance(document.data, dict) else None
    entries = {}
    for position, item in enumerate(items if isinstance(items, list) else []):
        try:
            entries[position] = model.model_validate(item)
        except ValidationError as failure:
            for error in failure.errors():
                _report(document, model, (section, position), error)
            faulty = {error["loc"][0] for error in failure.errors() if error["loc"]}
            required = {name for name, field in model.model_fields.items() if field.is_required()}
            if isinstance(item, dict) and not faulty & required:
                sound = {key: value for key, value in item.items() if key not in faulty}
                entries[position] = model.model_validate(sound)
    return entries


def settings(document: Document) -> dict[str, str]:
    """The sound top-level values. Faults outside the sections' entries are reported."""
    if not isinstance(document.data, dict):
        document.add_fault((), "expected a mapping with a `stacks` list")
        return {}
    data = {key: value for key, value in document.data.items() if not key.startswith("x-")}
    faulty = set()
    try:
        MatrixFile.model_validate(data)
    except ValidationError as failure:
        for error in failure.errors():
            if len(error["loc"]) == 1:
                _report(document, MatrixFile, (), error)
                faulty.add(error["loc"][0])
    return {k: v.strip() for k, v in data.items() if isinstance(v, str) and k not in faulty}
