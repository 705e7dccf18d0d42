"""Each entity type's suite in JSON, the verdicts on whole tables, and the Data Docs of both."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from mdm.expectations.data_docs import document, masked_result, result_of, suite_json, text_of_block
from mdm.expectations.expectation_check import columns_of
from mdm.expectations.overall import validate_overall
from mdm.expectations.passes_rule import expectation_for
from mdm.expectations.suite_file import read_suite
from mdm.model.rows import POSITION, folded
from mdm.pipelines.intake.extract import scan_rows
from mdm.quality.cleanser import SourceCleanser
from mdm.quality.masking import shown
from mdm.quality.steps import child_rows
from mdm.reports.page import render
from mdm.services.hub import Hub
from mdm.services.replacing import write_text


def write_data_docs(
    hub: Hub,
    cleansers: Sequence[SourceCleanser],
    extracts: Mapping[str, Path],
    good: Mapping[str, pl.LazyFrame],
    page: Path,
) -> tuple[list[str], list[str]]:
    """Returns the failures of whole tables: those that stop the stage, and those that only warn."""
    documents, failures = {}, {"reject": list[str](), "warn": list[str]()}
    for cleanser in cleansers:
        name, entity_type = cleanser.name, cleanser.source.entity_type
        results = []
        for expectation, result, action in _results(hub, cleanser, scan_rows(extracts[name]), good[name]):
            what = " on ".join(filter(None, [expectation.expectation_type, ", ".join(columns_of(expectation))]))
            results += [] if result is None else [result]
            if action and result is None:
                reason = "A column is missing or holds text among numbers, or pandas has no such expectation"
                failures[action].append(f"Source '{name}': {what} cannot be worked out. {reason}.")
            elif action and not result.success:
                failures[action].append(f"Source '{name}' fails {what}.")
        if results:
            documents[name] = document(name, entity_type, results)
        expectations = [expectation_for(step.check, cleanser.mapping.entity) for step in cleanser.steps if step.check]
        write_text(
            page.parent / entity_type / "suite.json", json.dumps(suite_json(entity_type, expectations), indent=1)
        )
    write_text(page, render(page.name, hub=hub.folder.name, documents=documents, pieces=text_of_block))
    return failures["reject"], failures["warn"]


def _results(
    hub: Hub, cleanser: SourceCleanser, rows: pl.LazyFrame, good: pl.LazyFrame
) -> Iterator[tuple[Any, Any, str | None]]:
    """Each expectation and its result, with an action if the source as a whole can fail it."""
    mapping, rows = cleanser.mapping, rows.drop(POSITION)
    feeds = {folded(column): targets for column, targets in mapping.feeds(rows.collect_schema().names()).items()}
    sides: list[tuple[Any, ...]] = [
        (cleanser.column_steps, cleanser.source.suites, rows, lambda column: feeds.get(folded(column), [])),
        (cleanser.steps, mapping.entity.cleansing.suites, good.drop("system", "local_id", "updated_at"), lambda f: [f]),
    ]
    for steps, suites, table, targets in sides:
        for check in (step.check for step in steps if step.check):
            show = _shower(mapping.is_masked(targets(check.columns[0])))
            expectation = expectation_for(check, mapping.entity)
            tolerant = getattr(expectation, "mostly", 1) < 1
            yield expectation, result_of(expectation, cleanser.tallies[check], show), "warn" if tolerant else None
        for expectation, action in (
            expectation for suite in suites for expectation in read_suite(suite, hub.folder).overall
        ):
            columns = columns_of(expectation)
            child = columns[0].rpartition(".")[0] if columns and table is not rows else ""
            subject = child_rows(table.select(child).collect(), child, []).lazy() if child else table
            show = _shower(any(mapping.is_masked(targets(column)) for column in columns))
            found = validate_overall(expectation, subject)
            yield expectation, None if found is None else masked_result(found, expectation, show), action


def _shower(masked: bool) -> Callable[[str], str]:
    return lambda value: shown(value, masked)
