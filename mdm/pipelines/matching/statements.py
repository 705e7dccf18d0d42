"""The merges and links of HL7 and FHIR files, in a match with no hub. They bind entities, and teach no weights."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace

import polars as pl

from mdm.model.statements import survivors
from mdm.pipelines.intake.statements import Statement
from mdm.pipelines.matching.run import Preparer
from mdm.services.matching.bulk import BulkMatch, Encoded
from mdm.services.matching.labels import PAIR, JudgedPairs


def heeding(statements: Sequence[Statement], prepare: Preparer) -> Preparer:
    """The user's own labels overrule them."""
    standing = survivors(statement.ends for statement in statements if statement.kind == "merge")
    pairs = [(*retired, *survivor, True) for retired, survivor in standing.items()]
    for statement in statements:
        if statement.kind in ("link", "unlink"):
            a, b = (standing.get(end, end) for end in statement.ends)
            pairs.append((*a, *b, statement.kind == "link"))
    if not pairs:
        return prepare
    rows = pl.DataFrame(pairs, [*PAIR, "same"], orient="row")

    def prepared(encoded: Encoded, whole: bool, pool: Executor) -> BulkMatch:
        match = prepare(encoded, whole, pool)
        stated = encoded.labels(JudgedPairs("", rows, rows.clear()), whole=False)
        return replace(match, labels=stated.overruled_by(match.labels))

    return prepared
