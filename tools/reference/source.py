"""What the code says of its registries, and Python does not keep: comments, and the docstrings of attributes."""

import ast
import inspect
import re
from importlib import import_module
from itertools import pairwise, takewhile
from pathlib import Path

from tools.reference.markdown import described

PACKAGE = Path(__file__).parents[2] / "mdm"
_ENTRY = re.compile(r' {4}(?:\{ name = |\d+: )?"([^"]+)"(?:.*?  # (.*))?')


def path_of(module: str) -> Path:
    return Path(inspect.getfile(import_module(module)))


def comments(file: Path, start: str) -> dict[str, str]:
    """The entries of the list, tuple or dict after `start`, each with the comment above or beside it."""
    _, *lines = file.read_text("utf-8").partition(f"\n{start}")[2].splitlines()
    found, above = {}, list[str]()
    for line in takewhile(lambda line: line not in ("]", "}", ")"), lines):
        if line.startswith("    # "):
            above.append(line.lstrip(" #"))
        elif entry := _ENTRY.match(line):
            found[entry[1]], above = entry[2] or " ".join(above), []
    if not found:
        raise SystemExit(f"{file} has no {start} with one entry on each line. Mend it, or tools/reference.")
    return found


def catalogue(module: str, name: str) -> dict[str, str]:
    """The same for a Python registry, in which every entry needs a comment."""
    entries = comments(path_of(module), name)
    return {entry: described(text, f"{entry} in {module}.{name}") for entry, text in entries.items()}


def attribute_docs(module: str, of_class: str | None = None) -> dict[str, str]:
    body = ast.parse(path_of(module).read_text("utf-8")).body
    if of_class:
        body = next(node.body for node in body if isinstance(node, ast.ClassDef) and node.name == of_class)
    found = {}
    for pair in pairwise(body):
        match pair:
            case (ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text)))):
                found[name] = described(text, name)
    return found


def details(module: str) -> str:
    """A module's docstring after its first paragraph, which is for those who read the code."""
    text = inspect.getdoc(import_module(module)) or ""
    return text.partition("\n\n")[2] or text
