"""Turns the text of `mdm.yaml` into a `HubConfig`, or into a message for each mistake with its line."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, get_args, get_origin

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from mdm.model.config import HubConfig
from mdm.model.errors import ConfigError
from mdm.model.formats import FormatError
from mdm.model.mistakes import Mistake, Place, choices
from mdm.model.operations import Operations

_VARIABLE = re.compile(r"\$\$\{|\$\{([A-Za-z_]\w*)(?::-([^}]*))?\}")
_MOST_VALUES = 200_000  # Aliases can make a small file unfold without end.
_DEEPEST = 30


def parse_config(
    text: str, path: Path, environment: Mapping[str, str], check: Callable[[HubConfig], None] = lambda _: None
) -> HubConfig:
    """`check` may raise a `Mistake` about settings that only the engines can judge."""
    try:
        root = yaml.compose(text, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        raise ConfigError(f"{path}, line {mark.line + 1 if mark else 1}: not valid YAML: {error.problem}") from None
    except (yaml.YAMLError, RecursionError):
        raise ConfigError(f"{path} is not valid YAML.") from None
    if not isinstance(root, yaml.MappingNode):
        raise ConfigError(f"{path} holds no settings. `mdm init DIR FILE...` writes a file to start from.")
    document = _Document(path, environment)
    data = document.read(root, ())
    if not document.mistakes:
        try:
            config = HubConfig.model_validate(data).within(path.resolve().parent)
            check(config)
            return config
        except Mistake as mistake:
            document.mistakes.append(mistake)
        except FormatError as error:
            document.mistakes.append(Mistake(("version",), str(error)))
        except ValidationError as error:
            document.mistakes.extend(mistake for details in error.errors() for mistake in _explain(details))
    raise ConfigError("\n".join(dict.fromkeys(map(document.describe, document.mistakes))))


def parse_operations(text: str, path: Path, environment: Mapping[str, str]) -> Operations:
    """Reads the `operations` section, even from a file whose other lines are not YAML."""
    section = re.search(r"(?m)^operations:.*(?:\n(?![^\s#]).*)*", text)
    document = _Document(path, environment)
    try:
        root = yaml.compose(section[0] if section else text, yaml.SafeLoader)
        data = document.read(root, ()) if isinstance(root, yaml.MappingNode) else {}
        return Operations.model_validate(data.get("operations", {}))
    except (yaml.YAMLError, RecursionError, ValidationError):
        raise ConfigError(f"{path}: the section `operations` cannot be read.") from None


class _Document:
    """Plain data from YAML nodes. Scalars stay text, so `no` and `007` mean what the setting's type says."""

    def __init__(self, path: Path, environment: Mapping[str, str]) -> None:
        self.path, self.environment = path, environment
        self.lines: dict[Place, int] = {(): 1}
        self.mistakes: list[Mistake] = []

    def read(self, node: yaml.Node, place: Place) -> Any:
        self.lines.setdefault(place, node.start_mark.line + 1)
        if len(self.lines) > _MOST_VALUES or len(place) > _DEEPEST:
            raise ConfigError(
                f"{self.path} holds over {_MOST_VALUES:,} values or {_DEEPEST} levels. Check its aliases."
            )
        if isinstance(node, yaml.SequenceNode):
            return [self.read(item, (*place, index)) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, place)
        if node.tag.endswith(":null"):
            return None
        return _VARIABLE.sub(lambda found: self._variable(found, place), node.value)

    def _mapping(self, node: yaml.MappingNode, place: Place) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        members: dict[str, Any] = {}
        for key, value in node.value:
            name = str(key.value)
            self.lines[(*place, name)] = key.start_mark.line + 1
            if key.tag.endswith(":merge") and isinstance(value, yaml.MappingNode):
                merged |= self.read(value, (*place, name))
                continue
            if name in members:
                self.mistakes.append(Mistake((*place, name), "is set twice. Remove one."))
            members[name] = self.read(value, (*place, name))
        return {name: value for name, value in (merged | members).items() if value is not None or _is_named(place)}

    def _variable(self, found: re.Match[str], place: Place) -> str:
        if found[1] is None:
            return "${"
        value = self.environment.get(found[1], found[2])
        if value is None:
            self.mistakes.append(Mistake(place, f"needs the environment variable {found[1]}, which is not set."))
        return value or ""

    def describe(self, mistake: Mistake) -> str:
        # Pydantic puts the names of a union's members among the keys; the file knows none of them.
        place: Place = ()
        for step in mistake.place:
            place = (*place, step) if (*place, step) in self.lines else place
        setting = ".".join(str(step) for step in place if isinstance(step, str))
        return f"{self.path}, line {self.lines[place]}: {setting + ': ' if setting else ''}{mistake.problem}"


def _is_named(place: Place) -> bool:
    """Whether the keys here are the user's own names, which count even with nothing after them."""
    # A filter's field with no value must be refused, since dropping it would widen the filter.
    in_filter = "where" in place[-3:]
    return in_filter or place[-1:] in (("systems",), ("sources",), ("entity_types",), ("fields",), ("views",))


def _explain(details: ErrorDetails) -> Iterator[Mistake]:
    """Pydantic's input is never quoted, as it may be a secret; a wrong choice is only used to suggest one."""
    place, context = details["loc"], details.get("ctx", {})
    match details["type"]:
        case "value_error" if isinstance(context["error"], Mistake):
            yield Mistake((*place, *context["error"].place), context["error"].problem)
        case "value_error":
            yield Mistake(place, str(context["error"]))
        case "extra_forbidden":
            yield Mistake(place, f"is not a setting. {choices(str(place[-1]), _settings_at(HubConfig, place[:-1]))}")
        case "missing":
            yield Mistake(place[:-1], f"needs the setting '{place[-1]}'.")
        case "literal_error":
            valid = [quoted or number for quoted, number in re.findall(r"'([^']*)'|(\d+)", context["expected"])]
            yield Mistake(place, f"is not a valid choice. {choices(str(details['input']), valid)}")
        case "model_type" | "dict_type":
            valid = _settings_at(HubConfig, place)
            yield Mistake(place, f"should hold `name: value` lines. {choices('', valid) if valid else ''}".strip())
        case _:
            yield Mistake(place, re.sub("^(Input|String|Value) ", "", details["msg"]) + ".")


def _settings_at(annotation: Any, place: Sequence[str | int]) -> list[str]:
    """The keys that a section takes, found by following its place through the models' annotations."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        fields = {field.alias or name: field for name, field in annotation.model_fields.items()}
        if not place:
            return list(fields)
        if place[0] in fields:
            return _settings_at(fields[str(place[0])].annotation, place[1:])
        return _settings_at(annotation, place[1:]) if place[0] == annotation.__name__ else []
    members = [member for member in get_args(annotation) if member is not ...]
    if get_origin(annotation) in (dict, list, tuple):
        return _settings_at(members[-1], place[1:]) if place else []
    return [name for member in members for name in _settings_at(member, place)]
