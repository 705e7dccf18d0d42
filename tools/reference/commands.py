"""The reference of the `mdm` command, from its own help."""

from collections.abc import Iterator
from typing import Any

from typer.main import get_command

from mdm.cli.main import app
from tools.reference.markdown import code, described, link, table

_INTRODUCTION = """\
The hub is `--hub DIR`, before or after the command, or else `$MDM_HUB`, or else the current folder. Results go to
standard output, and progress and messages to standard error. A failure exits non-zero. `--help` after any command
prints its part of this page, and `mdm --version` the version."""


def blocks() -> Iterator[str]:
    top: dict[str, Any] = get_command(app).commands  # type: ignore[attr-defined]
    yield from ("# Command reference", _INTRODUCTION)
    rows = ([f"[{code(name)}]({link(f'mdm {name}')})", described(command.help, name)] for name, command in top.items())
    yield table(["Command", "Does"], rows)
    for name, command in top.items():
        yield from _command(f"mdm {name}", command, "##")


def _command(name: str, command: Any, level: str) -> Iterator[str]:
    yield from (f"{level} {name}", described(command.help, name))
    if hasattr(command, "commands"):
        for word, inner in command.commands.items():
            yield from _command(f"{name} {word}", inner, f"{level}#")
    elif command.params:
        needed = [_usage(param) for param in command.params if param.required or _is_argument(param)]
        yield code(" ".join([name, *needed, *["[OPTIONS]"] * (len(needed) < len(command.params))]))
        rows = (
            [code(_spelling(param)), _default(param), described(param.help, f"{param.name} of {name}")]
            for param in command.params
        )
        yield table(["Takes", "Default", "Meaning"], rows)


def _is_argument(parameter: Any) -> bool:
    return bool(parameter.param_type_name == "argument")


def _usage(parameter: Any) -> str:
    spelling = _spelling(parameter)
    return (spelling if parameter.required else f"[{spelling}]") + "..." * (parameter.nargs == -1)


def _spelling(parameter: Any) -> str:
    kind = parameter.type_descriptor
    choices = "|".join(getattr(choice, "value", choice) for choice in kind.choices or ())
    value = choices or parameter.metavar or ("N" if kind.is_ranged else parameter.name.upper())
    if _is_argument(parameter):
        return str(value)
    return ", ".join([*parameter.opts, *parameter.secondary_opts]) + f" {value}" * (not parameter.is_flag)


def _default(parameter: Any) -> str:
    if parameter.required or parameter.default is None or parameter.default is False:
        return ""
    return code(
        parameter.opts[0] if parameter.default is True else getattr(parameter.default, "value", parameter.default)
    )
