"""Turns a matrix file into its cells, or into the list of all its faults."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from gpumatrix.errors import suggest
from gpumatrix.matrix import schema, selectors, stacks
from gpumatrix.matrix.model import (
    DEFAULT_BASE,
    Cell,
    Expectation,
    Host,
    Matrix,
    Selector,
    Stack,
    slug,
)
from gpumatrix.matrix.reader import Document, Location, read_document

MAX_CELLS = 100_000


def load_matrix(path: Path) -> Matrix:
    return interpret(read_document(path), path.absolute().parent)


def interpret(document: Document, folder: Path) -> Matrix:
    settings = schema.settings(document)
    hosts = _hosts(document)
    all_stacks = _stacks(document, settings.get("base", DEFAULT_BASE), len(hosts))
    packages = selectors.package_keys(stack.axes for stack in all_stacks)
    excluded = [
        _selector(document, ("exclude", position), entry, packages, hosts)
        for position, entry in schema.sound_entries(document, "exclude").items()
    ]
    expect = tuple(
        Expectation(
            _selector(document, ("expect", position), entry, packages, hosts),
            entry.reason,
            entry.probe,
            entry.status,
            document.where(("expect", position)),
        )
        for position, entry in schema.sound_entries(document, "expect").items()
    )
    document.raise_faults()

    every = (Cell(stack, host) for stack in all_stacks for host in hosts)
    cells = [c for c in every if not any(selectors.matches(rule, c) for rule in excluded)]
    if not cells:
        document.add_fault(("exclude",), "leaves no cell")
        document.raise_faults()
    return Matrix(folder, tuple(cells), hosts, settings.get("wheelhouse", ""), expect)


def _hosts(document: Document) -> tuple[Host, ...]:
    hosts: dict[str, Host] = {}
    for position, entry in schema.sound_entries(document, "hosts").items():
        # Names go into cell ids as slugs, so they must differ as slugs.
        if (key := slug(entry.name)[:30]) in hosts:
            document.add_fault(("hosts", position, "name"), f"clashes with {hosts[key].name!r}")
        described = bool(entry.driver or entry.gpu)
        hosts[key] = Host(
            entry.name,
            () if "all" in entry.devices else tuple(dict.fromkeys(entry.devices)),
            entry.driver,
            entry.gpu,
            reachable=entry.name == "local" or bool(entry.devices) or not described,
        )
    return tuple(hosts.values()) or (Host(),)


def _stacks(document: Document, default_base: str, host_count: int) -> list[Stack]:
    entries = schema.sound_entries(document, "stacks")
    if (total := sum(map(stacks.count, entries.values())) * host_count) > MAX_CELLS:
        document.add_fault(
            ("stacks",), f"multiplies to {total:,} cells; the limit is {MAX_CELLS:,}"
        )
        return []
    found: dict[str, Stack] = {}
    for position, entry in entries.items():
        faults = set(stacks.entry_faults(entry))
        for template in stacks.expand(entry, default_base):
            faults.update(stacks.stack_faults(template))
            stack = stacks.with_templates_filled(template)
            identity = stack.contents + stack.digest
            if twin := found.get(identity):
                stack = replace(stack, tags=tuple(dict.fromkeys(twin.tags + stack.tags)))
            found[identity] = stack
        for key, message in faults:
            inherited = key == "base" and key not in entry.model_fields_set
            document.add_fault((key,) if inherited else ("stacks", position, key), message)
    return list(found.values())


def _selector(
    document: Document,
    at: Location,
    entry: schema.SelectorEntry,
    packages: Collection[str],
    hosts: Collection[Host],
) -> Selector:
    terms = []
    names = [host.name for host in hosts]
    for key, wanted in (entry.model_extra or {}).items():
        try:
            terms.append(selectors.term(key, wanted, packages))
        except ValueError as error:
            document.add_fault((*at, key), str(error))
        for name in wanted if key == "host" else []:
            if name not in names and "*" not in name:
                document.add_fault((*at, key), f"unknown host {name!r}; {suggest(name, names)}")
    return Selector(tuple(terms))
