"""Reads a team's own Great Expectations suite."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from great_expectations.expectations import Expectation
from great_expectations.expectations.expectation import (
    ColumnMapExpectation,
    ColumnPairMapExpectation,
    MulticolumnMapExpectation,
)
from great_expectations.expectations.expectation_configuration import ExpectationConfiguration
from mdm.expectations.expectation_check import ExpectationCheck, columns_of
from mdm.expectations.row_filter import RowFilter

from mdm.model.cleansing import Action, SuiteFile, visible_fields
from mdm.model.entity_type import EntityType
from mdm.model.errors import ConfigError
from mdm.model.mistakes import choices

_ACTIONS = ("reject", "blank", "warn")
_BY_ROW = (ColumnMapExpectation, ColumnPairMapExpectation, MulticolumnMapExpectation)
_NEEDS_OTHER_ROWS = re.compile("_unique$|creasing|z_scores|outliers|_of_type|_type_list")
# Version 0 wrote these, and version 1 refuses them.
_RETIRED = {"include_config", "parse_strings_as_datetimes", "output_strftime_format", "allow_cross_type_comparisons"}
_RETIRED |= {"auto", "profiler_config"}


@dataclass(frozen=True)
class TeamSuite:
    checks: list[ExpectationCheck]
    overall: list[tuple[Expectation, Action]]
    """The expectations of a whole table or column, such as a row count, a mean or uniqueness."""


def read_suite(settings: SuiteFile, folder: Path, entity: EntityType | None = None) -> TeamSuite:
    """Reads the JSON of Great Expectations 1 or 0. With an entity type, its columns must be fields."""
    path = folder / settings.path
    try:
        saved = json.loads(path.read_bytes())
        entries = list(saved["expectations"])
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}. Check the suite's path in mdm.yaml.") from None
    except (ValueError, KeyError, TypeError, RecursionError):
        raise ConfigError(f"{path} is not a Great Expectations suite in JSON.") from None
    suite = TeamSuite([], [])
    for number, entry in enumerate(entries, 1):
        where = f"{path}, expectation {number}"
        try:
            expectation = _expectation(entry, saved.get("suite_parameters") or saved.get("evaluation_parameters") or {})
            action = _action(expectation, settings)
            if isinstance(expectation, _BY_ROW) and not _NEEDS_OTHER_ROWS.search(expectation.expectation_type):
                suite.checks.append(check := ExpectationCheck(expectation, action or _usual_action(expectation), where))
                named = check.columns
            else:
                suite.overall.append((expectation, "reject" if action == "reject" else "warn"))
                columns = [] if "exist" in expectation.expectation_type else columns_of(expectation)
                named = [*columns, *RowFilter(expectation).columns]
        except Exception as error:
            raise ConfigError(f"{where} cannot be used: {' '.join(str(error).split())[:300]}") from None
        for name in named if entity else ():
            assert entity
            visible = set(visible_fields(entity.all_fields, named[0].rpartition(".")[0]).values())
            if name not in visible:
                raise ConfigError(
                    f"{where}: there is no field '{name}'. A suite that names a source's own columns goes under "
                    f"that source's `suites`. {choices(name, list(entity.all_fields))}"
                )
    return suite


def _expectation(entry: dict[str, Any], parameters: dict[str, Any]) -> Expectation:
    kind, optional = entry.get("type") or entry["expectation_type"], ("meta", "severity", "description")
    given = {key: entry[key] for key in optional if entry.get(key)}
    kwargs = {key: _filled(value, parameters) for key, value in entry["kwargs"].items() if key not in _RETIRED}
    condition, parser = kwargs.get("row_condition"), kwargs.get("condition_parser") or ""
    # Text with a parser is deprecated. Only that in its own old grammar needs Great Expectations to convert it.
    if not (isinstance(condition, str) and parser.startswith("great_expectations")):
        kwargs.pop("condition_parser", None)
        if isinstance(condition, str):
            kwargs["row_condition"] = {"type": "pass_through", "pass_through_filter": condition} if condition else None
    expectation = ExpectationConfiguration(type=kind, kwargs=kwargs, **given).to_domain_obj()
    return expectation.copy(update={"condition_parser": None}) if "condition_parser" in kwargs else expectation


def _filled(value: Any, parameters: dict[str, Any]) -> Any:
    if not (isinstance(value, dict) and (name := value.get("$PARAMETER"))):
        return value
    if name not in parameters:
        raise ValueError(f"the parameter '{name}' has no value. Give it one under the file's suite_parameters.")
    return parameters[name]


def _action(expectation: Expectation, settings: SuiteFile) -> Any:
    if (action := (expectation.meta or {}).get("on_failure", settings.on_failure)) not in (None, *_ACTIONS):
        raise ValueError(f"its on_failure is not valid. {choices(str(action), _ACTIONS)}")
    return "reject" if action == "blank" and expectation.expectation_type.endswith("_not_be_null") else action


def _usual_action(expectation: Expectation) -> Action:
    """Where the team tolerates failures, or no one value is to blame, a failure only warns."""
    tolerated = getattr(expectation, "mostly", 1) != 1 or expectation.severity != "critical"
    if tolerated or not isinstance(expectation, ColumnMapExpectation):
        return "warn"
    return "reject" if expectation.expectation_type.endswith("_not_be_null") else "blank"
