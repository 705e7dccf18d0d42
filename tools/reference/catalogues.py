"""The catalogues that end each reference, from the code's registries."""

import ast
import inspect
import re
from collections.abc import Iterator, Mapping
from importlib import import_module
from itertools import takewhile
from pathlib import Path
from typing import get_args

from mdm.api import EntityIndex, MasterIndex, problems
from mdm.match.bars import REASONS, Bar
from mdm.match.comparators import registry
from mdm.model.access import GRANTS, Permission
from mdm.model.alerts import BY_SYSTEM
from mdm.model.locations import FORMATS
from mdm.model.templates import TEMPLATES
from mdm.services.live.commands import BaseCommand, Decision
from mdm.standardize import ValueStandardizer, identifier
from mdm.standardize.kinds import KINDS
from mdm.survive import groups
from mdm.web.pages.reports import REPORTS
from tools.reference.markdown import code, described, table
from tools.reference.source import PACKAGE, attribute_docs, catalogue, comments, details, path_of

_SOURCE_LIMITS = (
    "connectors.table.LONGEST_VALUE", "connectors.table.MOST_COLUMNS", "connectors.text_file.LONGEST_LINE",
    "connectors.records.LONGEST_RECORD", "model.nesting.DEEPEST", "connectors.archives.MOST_EXPANSION",
    "connectors.archives.MOST_MEMBERS", "connectors.parquet._MOST_EXPANSION",
)  # fmt: skip
_REQUEST_LIMITS = (
    "api.rules.LARGEST_BODY", "api.routes.records.LARGEST_BATCH", "api.protocol.LARGEST_HEAD", "api.guard.DEEPEST",
    "api.tables.MOST_AT_ONCE", "web.app.LARGEST_FORM",
)  # fmt: skip
_NAME_PARTS = ("given", "middle", "family", "generation")
_LEVELS = {
    "people's names": ("person_name", {part: f"person_name.{part}" for part in _NAME_PARTS}),
    "business names": ("business_names", {part: f"business_name.{part}" for part in ("words", "legal_form")}),
    "titles": ("things", {"wording": "title.words"}),
}  # fmt: skip
_INTERNAL = {"prepare_search", "together", "of", "submit", "authenticate", "recognize", "queue_state", "dead_letter"}


def of_settings() -> Iterator[str]:
    yield "## Templates"
    yield table(["Template", "Fields"], ([code(name), code(*fields)] for name, fields in TEMPLATES.items()))
    yield from ("## Readers", details("mdm.connectors.options"))
    for name, module in FORMATS.items():
        guide = f"See [the guide](../how-to/{name}.md)." if name in ("hl7", "fhir") else None
        yield from (f"### Reader {code(name)}", guide or details(f"mdm.connectors.{module}"))
    yield from ("### Limits of sources", "Past a limit, the file is refused.", _limits(_SOURCE_LIMITS))
    yield from _standardization()
    yield from _matching()
    yield from ("## Survivorship rules", _meanings("Rule", catalogue("mdm.model.survivorship", "RuleName")))
    yield details("mdm.survive.groups")
    orders = [
        *([code(kind), code(*rules)] for kind, rules in groups._DEFAULTS.items()),
        ["Any other", code(*groups._USUAL)],
    ]
    yield from (table(["Group", "Default rules, in order"], orders), "Then comes `mixed_case`.")
    yield from ("### Golden spellings", details("mdm.standardize.spellers"))
    yield from ("## Plug-ins", "An entry point's group is `mdm.` and the kind.")
    yield from (_meanings("Kind", catalogue("mdm.model.plugins", "GROUPS")), details("mdm.standardize.plugin"))
    measures = catalogue("mdm.model.alerts", "Measure").items()
    yield "## Alert measures"
    yield table(["Measure", "Is", "Takes `system`"], ([code(m), text, "✓" * (m in BY_SYSTEM)] for m, text in measures))


def _standardization() -> Iterator[str]:
    yield "## Kinds of value"
    yield table(["Kind", "Standard parts"], ([code(kind), code(*rules.schema)] for kind, rules in KINDS.items()))
    by_module: dict[str, list[str]] = {}
    for kind, rules in KINDS.items():
        by_module.setdefault(rules.reader.__module__, []).append(kind)
    for module, kinds in by_module.items():
        yield from (f"### Reading {code(*kinds)}", details(module))
    yield from ("### Issuers", f"These have a validity rule: {code(*identifier._STDNUM_MODULES)}.")
    yield f"These are registers: {code(*sorted(identifier._REGISTERS))}."
    yield from (
        "## Locales",
        details("mdm.standardize.whereabouts"),
        "### Word lists",
        details("mdm.standardize.locale"),
    )
    yield table(["List", "Note"], _word_lists())
    yield from ("### Locale settings", "A default applies where the country's published data says nothing.")
    yield _meanings("Setting", catalogue("mdm.standardize.locale", "_SETTINGS"))


def _word_lists() -> Iterator[list[str]]:
    """Each with the comment above its heading."""
    for name in ("common", "business"):
        lines = (PACKAGE / "standardize" / "locales" / f"{name}.txt").read_text("utf-8").splitlines()
        for number, line in enumerate(lines):
            if line.startswith("[") and line != "[settings]":
                above = [*takewhile(lambda earlier: earlier.startswith("#"), reversed(lines[:number]))]
                yield [code(line.strip("[]")), " ".join(comment.lstrip("# ") for comment in reversed(above))]


def _matching() -> Iterator[str]:
    yield from ("## Comparators", details(registry.__name__))
    compares = catalogue(registry.__name__, "_BY_KIND")
    rows = (
        [code(kind), compares[kind], code(*(f"{name}: {value}" for name, value in comparator.defaults.items()))]
        for kind, comparator in registry._BY_KIND.items()
    )
    yield table(["Kind", "Comparisons and levels", "Parameters, with their defaults"], rows)
    for subject, (file, comparisons) in _LEVELS.items():
        yield f"### Levels of {subject}"
        priors = PACKAGE / "match" / "priors" / f"{file}.toml"
        for section, name in comparisons.items():
            yield _meanings(f"Level of {code(name)}", comments(priors, f"[{section}]"))
    yield from ("### Typing errors in given names", details("mdm.match.names.slips"))
    meanings = attribute_docs(Bar.__module__, "Bar")
    yield "### Reasons for review"
    yield table(["Reason", "When"], ([REASONS[bar], described(meanings.get(bar.name), repr(bar))] for bar in Bar))
    yield details(Bar.__module__)


def of_commands() -> Iterator[str]:
    yield from ("## Invariants", "`mdm check` verifies these, and that each erasure has finished and still holds.")
    yield _meanings("Invariant", catalogue("mdm.admin.check.faults", "INVARIANTS"))
    yield from ("## Sync runs", _meanings("Status", catalogue("mdm.pipelines.sync.runs", "Status")))
    yield _meanings("Count", attribute_docs("mdm.pipelines.sync.runs", "Counts"))
    yield "A run's transactions are all of those from its `first_transaction` to its `last_transaction`."
    yield from ("## The bad file", details("mdm.pipelines.intake.bad_file"))
    yield from ("## The subject export", details("mdm.admin.erasure.subject_export"))
    # Read as text, since importing Prefect takes seconds.
    trees = {file.stem: ast.parse(file.read_text("utf-8")) for file in sorted(PACKAGE.with_name("flows").glob("*.py"))}
    yield from ("## Flows", table(["Flow", "Does", "Parameters, besides `hub`"], _flows(trees)))
    yield (ast.get_docstring(trees["catalogue"]) or "").partition("\n\n")[2]


def _flows(trees: Mapping[str, ast.Module]) -> Iterator[list[str]]:
    for node in (node for tree in trees.values() for node in tree.body):
        match node:
            case ast.FunctionDef(decorator_list=[ast.Call(ast.Name("hub_flow"), [ast.Constant(name), *_])]):
                summary = (ast.get_docstring(node) or "").partition("\n\n")[0]
                yield [code(name), described(summary, node.name), code(*(each.arg for each in node.args.args[1:]))]


def of_routes() -> Iterator[str]:
    allows = attribute_docs(Permission.__module__, "Permission")
    rows = [
        [code(p), allows[p.name], *("✓" * (p in grant.permissions) for grant in GRANTS.values())] for p in Permission
    ]
    rows.append(["", "See sensitive fields.", *("✓" * bool(grant.sees) for grant in GRANTS.values())])
    yield from ("## Roles", table(["Permission", "Allows", *GRANTS], rows))
    yield from ("## Outcomes", _meanings("Outcome", catalogue("mdm.services.live.outcomes", "Result")))
    yield from ("## Decisions", "From Python, `do(kind, **arguments)` makes any of them.")
    yield table(["Kind", "Arguments", "Does"], map(_decision, get_args(Decision)))
    yield from ("## Kinds of event", _meanings("Event", catalogue("mdm.services.live.views", "EventKind")))
    yield from ("## Types of message", _meanings("Type", catalogue("mdm.model.subscribers", "Kind")))
    yield details("mdm.interfaces.subscribers.messages")
    meanings = catalogue(problems.__name__, "_CODES") | catalogue(problems.__name__, "_REFUSALS")
    statuses = sorted({*problems._CODES.items(), *((status, name) for name, status in problems._REFUSALS.items())})
    yield "## Error codes"
    yield table(["Status", "Code", "Meaning"], ([str(status), code(name), meanings[name]] for status, name in statuses))
    yield from ("## Limits of requests", _limits(_REQUEST_LIMITS))
    yield from ("## Metrics", table(["Metric", "Is", "Labels"], _metrics(path_of("mdm.api.metrics"))))
    yield from ("## Reports", "The pages serve each at `/reports/NAME`.")
    yield _meanings("Report", {name: report.about for name, report in REPORTS.items()})
    yield "## Python"
    for module, kind in (("api", MasterIndex), ("api", EntityIndex), ("standardize", ValueStandardizer)):
        yield from (f"### {code(f'mdm.{module}.{kind.__name__}')}", table(["Method", "Notes"], _methods(kind)))


def _decision(command: type[BaseCommand]) -> list[str]:
    internal = {*BaseCommand.model_fields, "kind", "seen_records", "sampled", "by_source"}
    arguments = (name for name in command.model_fields if name not in internal)
    return [code(command.model_fields["kind"].default), code(*arguments), described(command.__doc__, command.__name__)]


def _metrics(file: Path) -> Iterator[list[str]]:
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        match node:
            case ast.Call(ast.Name(kind), [ast.Constant(str(name)), ast.Constant(str(meaning)), *rest], keywords):
                lists = [each for each in (*rest, *(word.value for word in keywords)) if isinstance(each, ast.List)]
                labels = (label for each in lists for label in ast.literal_eval(each))
                yield [code(name + "_total" * (kind == "Counter")), meaning, code(*labels)]


def _methods(kind: type) -> Iterator[list[str]]:
    for name, method in inspect.getmembers(kind, inspect.isfunction):
        if not name.startswith("_") and name not in _INTERNAL:
            _, *parameters = inspect.signature(method).parameters.values()
            signature = inspect.Signature([each.replace(annotation=each.empty) for each in parameters])
            plain = re.sub(r"<[\w.]+: (.*?)>", r"\1", str(signature))  # A member of an enum, as its value.
            yield [code(f"{name}{plain}"), " ".join((inspect.getdoc(method) or "").split())]


def _limits(constants: tuple[str, ...]) -> str:
    places = (f"mdm.{constant}".rpartition(".") for constant in constants)
    rows = ([f"{getattr(import_module(at), name):,}", attribute_docs(at)[name]] for at, _, name in places)
    return table(["At most", "Of what"], rows)


def _meanings(what: str, meanings: Mapping[str, str]) -> str:
    return table([what, "Meaning"], ([code(name), meaning] for name, meaning in meanings.items()))
