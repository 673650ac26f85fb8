"""Breaks long lines of code."""

import re

WIDTH = 100
_PROGRAM = re.compile(r"'\\n(?:[^'\\\n]|\\n)+\\n'")  # A kernel's source keeps its lines.
_TOKEN = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|#.*|, |.""")


def wrapped(line: str) -> list[str]:
    """It breaks inside brackets: in the second half of the width, and in as few as it can."""
    indent = " " * (len(line) - len(line.lstrip()) + 4)
    breaks, depth = [], 0
    for token in _TOKEN.finditer(line):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if depth and token.start() > len(indent) and token[0] in (", ", "(", "[", "{"):
            breaks.append((token.end(), depth + (token[0] != ", ") / 2))
        elif depth and line.startswith((" for ", " if ", " else ", " + ", " * "), token.start()):
            breaks.append((token.end(), depth))
    lines, start, lead = [], 0, ""
    while len(lead + line[start:]) > WIDTH:
        end = start + WIDTH - len(lead)
        fitting = [(at < end - WIDTH // 2, level, -at) for at, level in breaks if start < at <= end]
        if not fitting:
            break
        at = -min(fitting)[2]
        lines.append(lead + line[start:at].rstrip())
        start, lead = at, indent
    lines.append(lead + line[start:])
    text = _PROGRAM.sub(lambda found: f"''{found[0]}''".replace(r"\n", "\n"), "\n".join(lines))
    return text.split("\n")
