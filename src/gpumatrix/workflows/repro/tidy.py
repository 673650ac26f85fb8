"""Makes specialised code read as if written by hand: few variables, plain names, short lines."""

import ast
import itertools
import re
from collections import Counter
from collections.abc import Iterator

from gpumatrix.workflows.repro.lines import WIDTH, wrapped
from gpumatrix.workflows.repro.unknowns import is_plain

_NUMBERED = re.compile(r"\b(\w+?)__\d+\b")
_DEFERRED = (ast.FunctionDef, ast.ListComp, ast.DictComp, ast.GeneratorExp, ast.IfExp)
_LEAF = re.compile(r"'\w*'|\b\w+__\d+\b|(?<![\w.])\d+(?![\w.])")


def tidied(script: list[ast.stmt]) -> str:
    tree = ast.parse(ast.unparse(ast.Module(script, [])))
    while any(_inline_one(block, depth, tree) for block, depth in _blocks(tree.body)):
        pass
    for block, depth in _blocks(tree.body):
        lines = [ast.unparse(s) for s in block if not (type(s) is ast.Expr and is_plain(s.value))]
        block[:] = ast.parse("\n".join(_with_assignments(_rolled(lines), depth))).body
    return _plainly_named(ast.unparse(tree))


def _blocks(block: list[ast.stmt], depth: int = 0) -> Iterator[tuple[list[ast.stmt], int]]:
    for statement in block:
        if isinstance(statement, ast.FunctionDef | ast.With | ast.For):
            yield from _blocks(statement.body, depth + 1)
    yield block, depth


def _height(line: str, depth: int) -> int:
    return len(wrapped("    " * depth + _NUMBERED.sub(r"\1", line)))


def _variable(statement: ast.stmt) -> str:
    match statement:
        case ast.Assign([ast.Name(name)]) if _NUMBERED.fullmatch(name):
            return name
    return ""


def _inline_one(block: list[ast.stmt], depth: int, tree: ast.AST) -> bool:
    """Drops a variable that nothing uses, or moves one into its only use if that saves a line."""
    uses = Counter(node.id for node in ast.walk(tree) if isinstance(node, ast.Name))
    for place, statement in enumerate(block):
        if not (name := _variable(statement)) or uses[name] > 2:
            continue
        if uses[name] == 1:
            del block[place]
            return True
        # It may pass other variables, but no statement with an effect.
        for later, user in enumerate(block[place + 1 :], place + 1):
            if any(getattr(node, "id", "") == name for node in _computed_at_once(user)):
                assert isinstance(statement, ast.Assign)
                merged = _substituted(user, name, statement.value)
                own, before, after = (
                    _height(ast.unparse(each), depth) for each in (statement, user, merged)
                )
                if after == before or after < min(own + before, 3):
                    block[later] = merged
                    del block[place]
                    return True
            if not _variable(user):
                break
    return False


def _computed_at_once(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    if isinstance(node, ast.ListComp | ast.DictComp):
        yield from _computed_at_once(node.generators[0].iter)
    elif not isinstance(node, (*_DEFERRED, ast.With, ast.For)):
        for child in ast.iter_child_nodes(node):
            yield from _computed_at_once(child)


def _substituted(statement: ast.stmt, name: str, value: ast.expr) -> ast.stmt:
    text = re.sub(rf"\b{name}\b", lambda _: f"({ast.unparse(value)})", ast.unparse(statement))
    return ast.parse(text).body[0]


def _rolled(lines: list[str]) -> Iterator[str]:
    """With a loop in place of statements that differ only in names and constants."""
    while lines:
        for period in (1, 2):
            groups = ["\n".join(lines[n : n + period]) for n in range(0, len(lines), period)]
            run = next(
                list(run) for _, run in itertools.groupby(groups, lambda g: _LEAF.sub("", g))
            )
            if len(run) > period and (loop := _loop(run)):
                yield loop
                lines = lines[len(run) * period :]
                break
        else:
            yield lines.pop(0)


def _loop(run: list[str]) -> str:
    targets = [_variable(ast.parse(text).body[0]) for text in run]
    bodies = [text.removeprefix(f"{name} = ") for name, text in zip(targets, run, strict=True)]
    assigns = re.search(r"__\d+\)? = |^(with|def) ", bodies[0], re.M)
    if assigns or any(name and re.search(rf"\b{name}\b", " ".join(bodies)) for name in targets):
        return ""
    columns = list(zip(*map(_LEAF.findall, bodies), strict=True))
    varied = dict.fromkeys(column for column in columns if len(set(column)) > 1)
    if not 0 < len(varied) < 3 or (targets[0] and "\n" in bodies[0]):
        return ""
    names = {c: f"{'key' if c[0][0] == chr(39) else 'item'}" for c in varied}
    if len(set(names.values())) < len(names):
        return ""
    leaves = (names.get(column, column[0]) for column in columns)
    body = _LEAF.sub(lambda _: next(leaves), bodies[0])
    rows = ", ".join(f"({', '.join(row)})" for row in zip(*varied, strict=True))
    loop = f"for {', '.join(names.values())} in [{rows}]"
    if targets[0]:
        return f"{', '.join(targets)} = [{body} {loop}]"
    return "\n    ".join([f"{loop}:", *body.splitlines()]) if len(run) > 2 else ""


def _with_assignments(lines: Iterator[str], depth: int) -> list[str]:
    """In place of setattr. Neighbours with the same constant share a line."""
    result: list[str] = []
    for line in lines:
        line = re.sub(r"^setattr\(([\w.]+), '(\w+)', (.*)\)$", r"\1.\2 = \3", line)
        if result and (found := re.fullmatch(r"[\w.]+( = (?:True|False|'\w*'))", line)):
            chained = f"{result[-1].removesuffix(found[1])} = {line}"
            if (
                re.fullmatch(f"[\\w.= ]+{found[1]}", result[-1])
                and len(chained) <= WIDTH - 4 * depth
            ):
                result[-1] = chained
                continue
        result.append(line)
    return result


def _plainly_named(text: str) -> str:
    """Each variable takes its bare name, unless another by that name is still needed."""
    tree = ast.parse(text)
    functions = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    spans: dict[str, list[int]] = {}
    for number, line in enumerate(text.splitlines(), 1):
        for found in _NUMBERED.finditer(line):
            spans.setdefault(found[0], []).append(number)

    def home(variable: str, line: int) -> ast.FunctionDef | None:
        around = (f for f in functions if f.lineno <= line <= (f.end_lineno or 0))
        return max((f for f in around if f.name != variable), key=lambda f: f.lineno, default=None)

    def clash(earlier: str, later: str) -> bool:
        start, lines = spans[later][0], spans[earlier]
        theirs, ours = home(earlier, lines[0]), home(later, start)
        if theirs is not ours:
            first, last = (ours.lineno, ours.end_lineno or 0) if ours else (start, start)
            return any(first <= line <= last for line in lines)
        captured = any(home(earlier, line) is not ours for line in lines)
        assigned = re.search(rf"\b{later}\b[^=]* = ", text.splitlines()[start - 1])
        return captured or lines[0] == start or lines[-1] > start - (not assigned)

    names: dict[str, str] = {}
    for variable in spans:
        bare = _NUMBERED.sub(r"\1", variable)
        around = ast.walk(home(variable, spans[variable][0]) or tree)
        unfree = {node.id for node in around if isinstance(node, ast.Name)}
        unfree |= {name for other, name in names.items() if clash(other, variable)}
        choices = itertools.chain([bare], (f"{bare}_{n}" for n in itertools.count(2)))
        names[variable] = next(name for name in choices if name not in unfree)
    return _NUMBERED.sub(lambda found: names[found[0]], text)


def in_one_expression(steps: list[ast.stmt], result: ast.expr) -> str:
    """The result, with the assignments that lead to it put in."""
    statement: ast.stmt = ast.Expr(result)
    for step in reversed(steps):
        if not (isinstance(step, ast.Assign) and (name := _variable(step))):
            raise NotImplementedError(ast.unparse(step))
        statement = _substituted(statement, name, step.value)
    return ast.unparse(statement)
