"""The words that records, tables and JSON output are written in."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from enum import StrEnum
from fnmatch import fnmatchcase

from gpumatrix.util.errors import BadInput, suggest

DEFAULT, NONE, LATEST = "default", "none", "latest"
CONDA = "conda"
NOT_SAMPLED = "It was not sampled."
# No framework lacks these probe families, so a cell cannot pass without them.
ESSENTIAL_FAMILIES = ("transfer", "elementwise", "matmul")
COMMAND_FAMILY, WORKLOAD_FAMILY, COMPANION_FAMILY = "command", "workload", "companion"


def matches(probe_id: str, pattern: str) -> bool:
    """A glob over ids. A family's name stands for its probes, and a command's for its tests."""
    return fnmatchcase(probe_id, pattern) or f"{probe_id}/".startswith(f"{pattern}/")


def is_chosen(probe_id: str, patterns: Collection[str]) -> bool:
    """With no pattern, every probe is."""
    return not patterns or any(matches(probe_id, pattern) for pattern in patterns)


def check_of(probe_id: str) -> str:
    """The check that a test, a call or a companion's result belongs to. Any other is its own."""
    parts = probe_id.split("/")
    return COMPANION_FAMILY if parts[0] == COMPANION_FAMILY else "/".join(parts[:2])


def require_matches(patterns: Iterable[str], ids: Collection[str]) -> None:
    """Records that are all predictions name no probe, so with no `ids` any pattern will do."""
    for pattern in patterns:
        if ids and not any(matches(probe, pattern) for probe in ids):
            exact = "/" in pattern and "*" not in pattern
            names = {probe if exact else probe.partition("/")[0] for probe in ids}
            advice = suggest(pattern.removesuffix("/*"), sorted(names))
            if len(advice) > 400:
                advice = "`gpumatrix probes` lists them"
            raise BadInput(f"--probe {pattern}: no probe matches; {advice}")


class Tier(StrEnum):
    CORE = "core"
    FULL = "full"
    STRESS = "stress"

    def includes(self, other: "Tier") -> bool:
        order = list(Tier)
        return order.index(other) <= order.index(self)


class Verdict(StrEnum):
    PASS = "pass"
    PARTIAL = "partial"
    FAIL = "fail"
    CPU_ONLY = "cpu-only"
    INCOMPATIBLE = "incompatible"
    ERROR = "error"
    UNTESTED = "untested"


class Status(StrEnum):
    PASS = "pass"
    WRONG = "wrong"
    RAISED = "raised"
    CRASHED = "crashed"
    TIMEOUT = "timeout"
    UNSUPPORTED = "unsupported"
    SKIPPED = "skipped"

    @property
    def failed(self) -> bool:
        return self not in _NO_FAILURES


_NO_FAILURES = frozenset({Status.PASS, Status.UNSUPPORTED, Status.SKIPPED})


class Device(StrEnum):
    GPU = "gpu"
    CPU = "cpu"


class Cause(StrEnum):
    DRIVER_TOO_OLD = "driver-too-old"
    DRIVER_MISMATCH = "driver-mismatch"
    NO_DEVICE = "no-device"
    CPU_ONLY_BUILD = "cpu-only-build"
    ARCH_UNSUPPORTED = "arch-unsupported"
    LIBRARY_MISSING = "library-missing"
    LIBRARY_MISMATCH = "library-mismatch"
    ABI_MISMATCH = "abi-mismatch"
    TOOLCHAIN_MISSING = "toolchain-missing"
    TOOLCHAIN_MISMATCH = "toolchain-mismatch"
    FEATURE_UNSUPPORTED = "feature-unsupported"
    DRIVER_STATE = "driver-state"
    SHARED_MEMORY = "shared-memory"
    HARDWARE = "hardware"
    UNRESOLVABLE = "unresolvable"
    BUILD_FAILED = "build-failed"
    OUT_OF_MEMORY = "out-of-memory"
    WRONG_RESULT = "wrong-result"
    KNOWN_BUG = "known-bug"
    BENIGN_NOISE = "benign-noise"
    USER_CODE = "user-code"
    NONE = "none"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Finding:
    """Why something does not work, in one sentence, and what to do about it."""

    cause: Cause
    reason: str
    fix: str = ""
