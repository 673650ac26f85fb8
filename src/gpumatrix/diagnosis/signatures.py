"""Matches error text against knowledge/signatures.toml."""

import re
from dataclasses import dataclass
from functools import cache

from gpumatrix import knowledge
from gpumatrix.outcomes import Cause, Finding


@dataclass(frozen=True)
class Signature:
    finding: Finding
    pattern: re.Pattern[str]
    transient: bool


@cache
def signatures() -> tuple[Signature, ...]:
    return tuple(
        Signature(
            Finding(Cause(entry["cause"]), entry["reason"], entry["fix"]),
            re.compile("|".join(entry["patterns"])),
            entry.get("transient", False),
        )
        for entry in knowledge.table("signatures")["signature"]
    )


def recognise(*texts: str) -> tuple[Signature, str] | None:
    """The first signature in the first text that has one, and the line that shows it."""
    for text in texts:
        for signature in signatures():
            for line in text.splitlines():
                if signature.pattern.search(line):
                    return signature, one_line(line)
    return None


def one_line(text: str, limit: int = 300) -> str:
    text = " ".join(text.split())
    return text if len(text) <= limit else f"{text[: limit - 1]}…"


def exception_line(traceback: str) -> str:
    """The last exception in a Python traceback, without its frames."""
    raised = re.findall(r"^[\w.]*(?:Error|Exception|Interrupt)\w*\b.*(?:\n .*)?", traceback, re.M)
    return one_line(raised[-1] if raised else traceback.strip().rpartition("\n")[2])


def diagnose(what: str, error: str, log: str) -> Finding:
    """Explain a failure by its own error first, and else by what was logged on the way."""
    if not (found := recognise(error, log)):
        return Finding(Cause.UNKNOWN, what)
    signature, line = found
    shown = what if line in what else f"{what.rstrip('.')} ({line})."
    finding = signature.finding
    return Finding(finding.cause, f"{finding.reason} {shown}", finding.fix)
