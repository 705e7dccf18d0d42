"""Each entity type's suite in JSON, the verdicts on whole tables, and the Data Docs of both."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from mdm.expectations.data_docs import document, masked_result, result_of, suite_json, text_of_block
from mdm.expectations.overall import validate_overall
from mdm.expectations.suite import expectation_for
from mdm.expectations.suite_file import columns_of, read_suite
from mdm.model.rows import POSITION, folded
from mdm.quality.cleanser import SourceCleanser, SourceCounts
from mdm.quality.masking import shown
from mdm.quality.steps import child_rows
from mdm.reports.page import render
from mdm.services.hub import Hub
from mdm.services.intake.cleanse import DATA_DOCS, scan_good
from mdm.services.intake.extract import scan_rows
from mdm.services.replacing import write_text


def write_data_docs(
    hub: Hub,
    cleansers: Sequence[SourceCleanser],
    counts: Mapping[str, SourceCounts],
    extracts: Mapping[str, Path],
    folder: Path,
) -> tuple[list[str], list[str]]:
    """Returns the failures of whole tables: those that stop the stage, and those that only warn."""
    documents, failures = {}, {"reject": list[str](), "warn": list[str]()}
    for cleanser in cleansers:
        name, entity_type = cleanser.name, cleanser.source.entity_type
        results = []
        for result, action in _results(hub, cleanser, scan_rows(extracts[name]), scan_good(folder, counts, name)):
            results.append(result)
            if action and not result.success:
                config = result.expectation_config
                on = f" on {config.kwargs['column']}" if "column" in config.kwargs else ""
                failures[action].append(f"Source '{name}' fails {config.type}{on}.")
        if results:
            documents[name] = document(name, entity_type, results)
        expectations = [expectation_for(step.check, cleanser.mapping.entity) for step in cleanser.steps if step.check]
        write_text(folder / entity_type / "suite.json", json.dumps(suite_json(entity_type, expectations), indent=1))
    write_text(folder / DATA_DOCS, render(DATA_DOCS, hub=hub.folder.name, documents=documents, pieces=text_of_block))
    return failures["reject"], failures["warn"]


def _results(
    hub: Hub, cleanser: SourceCleanser, rows: pl.LazyFrame, good: pl.LazyFrame
) -> Iterator[tuple[Any, str | None]]:
    """Each expectation's result, with its action if it is of a whole table."""
    mapping, rows = cleanser.mapping, rows.drop(POSITION)
    feeds = {folded(column): targets for column, targets in mapping.feeds(rows.collect_schema().names()).items()}
    sides: list[tuple[Any, ...]] = [
        (cleanser.column_steps, cleanser.source.suites, rows, lambda column: feeds.get(folded(column), [])),
        (cleanser.steps, mapping.entity.cleansing.suites, good.drop("system", "local_id", "updated_at"), lambda f: [f]),
    ]
    for steps, suites, table, targets in sides:
        for check in (step.check for step in steps if step.check):
            show = _shower(mapping.is_masked(targets(check.columns[0])))
            yield result_of(expectation_for(check, mapping.entity), cleanser.tallies[check], show), None
        for expectation, action in (own for suite in suites for own in read_suite(suite, hub.folder).overall):
            columns = columns_of(expectation)
            child = columns[0].rpartition(".")[0] if columns and table is not rows else ""
            subject = child_rows(table.select(child).collect(), child, []).lazy() if child else table
            show = _shower(any(mapping.is_masked(targets(column)) for column in columns))
            yield masked_result(validate_overall(expectation, subject), expectation, show), action


def _shower(masked: bool) -> Callable[[str], str]:
    return lambda value: shown(value, masked)
