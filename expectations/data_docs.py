"""Data Docs: what Great Expectations' renderers make of a source's suite and its results."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import great_expectations as gx
from great_expectations.core import ExpectationSuiteValidationResult, ExpectationValidationResult, RunIdentifier
from great_expectations.expectations import Expectation
from great_expectations.render.renderer import ValidationResultsPageRenderer

from mdm.cleansing.checks import CheckTally

_EXAMPLES = 10


def result_of(expectation: Expectation, tally: CheckTally, show: Callable[[str], str]) -> ExpectationValidationResult:
    """A check's tally over every slice, as the result that one validation of them all would give."""
    judged = max(tally.judged, tally.failed)
    counts: dict[str, int] = {}
    for value, count in tally.examples.most_common():
        counts[show(value)] = counts.get(show(value), 0) + count
    commonest = sorted(counts.items(), key=lambda pair: -pair[1])[:_EXAMPLES]
    result = {
        "element_count": judged,  # The renderer words the share as one of this.
        "unexpected_count": tally.failed,
        "unexpected_percent": 100 * tally.failed / (judged or 1),
        "partial_unexpected_list": [value for value, _ in commonest],
        "partial_unexpected_counts": [{"value": value, "count": count} for value, count in commonest],
    }
    success = not tally.failed or (judged - tally.failed) / judged >= getattr(expectation, "mostly", 1)
    return ExpectationValidationResult(success, _masked(expectation, show), result)


def masked_result(found: ExpectationValidationResult, expectation: Expectation, show: Callable[[str], str]) -> Any:
    """An overall expectation's result, less its values and the text of its errors, which may quote one."""
    result = {key: value for key, value in found.result.items() if key.endswith(("_count", "_percent"))}
    if "observed_value" in found.result:
        observed = found.result["observed_value"]
        counted = any(word in expectation.expectation_type for word in ("table", "count", "proportion", "type"))
        result["observed_value"] = observed if counted else show(str(observed))
    return ExpectationValidationResult(bool(found.success), _masked(expectation, show), result)


def _masked(expectation: Expectation, show: Callable[[str], str]) -> Any:
    configuration = expectation.configuration
    if isinstance(values := configuration.kwargs.get("value_set"), list):
        configuration.kwargs["value_set"] = [show(str(value)) for value in values]
    return configuration


def suite_json(name: str, expectations: Sequence[Expectation]) -> dict[str, Any]:
    return gx.ExpectationSuite(name, [expectation.copy() for expectation in expectations]).to_json_dict()


def text_of_block(block: Mapping[str, Any]) -> list[tuple[str, bool]]:
    """A string template as pieces of text, each with whether it is a parameter's value."""
    template, values = block["template"], block.get("params") or {}
    values = values | {"icon": values.get("markdown_status_icon", ""), "html_success_icon": ""}
    pieces = re.split(r"(\$\w+|\$\{\w+\})", template)
    return [
        (str(values[name]), True)
        if piece.startswith("$") and (name := piece.strip("${}")) in values
        else (piece, False)
        for piece in pieces
    ]


def document(source: str, suite: str, results: list[ExpectationValidationResult]) -> dict[str, Any]:
    """The page's sections and content blocks, for a view to lay out."""
    passed, total = sum(bool(result.success) for result in results), len(results)
    statistics = {
        "evaluated_expectations": total,
        "successful_expectations": passed,
        "unsuccessful_expectations": total - passed,
        "success_percent": 100 * passed / total,
    }
    meta = {
        "great_expectations_version": gx.__version__,
        "expectation_suite_name": suite,
        "run_id": RunIdentifier(run_name="cleanse").to_json_dict(),
        "batch_kwargs": {"data_asset_name": source},
    }
    validation = ExpectationSuiteValidationResult(passed == total, results, suite, statistics=statistics, meta=meta)
    return ValidationResultsPageRenderer().render(validation).to_json_dict()  # type: ignore[no-any-return]
