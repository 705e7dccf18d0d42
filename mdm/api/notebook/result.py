"""What `mdm.api.match` found."""

import re
from dataclasses import astuple, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from mdm.api.data_frames import Frame, to_table
from mdm.api.notebook.job import NAME, Job
from mdm.api.notebook.new_hub import make_hub
from mdm.api.notebook.progress import showing_progress
from mdm.api.notebook.saved_model import SavedModel
from mdm.api.notebook.teaching import Lessons, ask, checked_count, question_table, with_answers
from mdm.api.notebook.views import Entity, Evaluation, Pair, Row
from mdm.api.python import MasterIndex
from mdm.match.arrays import Ints, inverse, where_true
from mdm.match.links import Links
from mdm.model.errors import InputError
from mdm.model.rows import text_of
from mdm.pipelines.matching.open_questions import open_questions
from mdm.pipelines.matching.run import MatchRun, beside
from mdm.pipelines.matching.truth import Truth
from mdm.reports.page import render
from mdm.resolve.accuracy import Accuracy, intervals, intervals_of_pairs
from mdm.resolve.questions import Question
from mdm.services.matching.labels import NO_ANSWERS, JudgedPairs
from mdm.services.matching.results import MatchSummary
from mdm.services.replacing import write_text
from mdm.standardize import Standardizer
from mdm.survive.bulk import golden_records
from mdm.survive.groups import plan_groups

RecordName = tuple[str, Any] | str | int
"""A system and a local id, or the id alone if only one system has it."""
_RECORDS_SHOWN, _LINKS_SHOWN, _AT_ONCE = 50, 5, 10
_OPTION = re.compile(r"(?:organization_is or )?--(id|entity|locale|unique|organization-is)\b")
"""As the notes name it for `mdm match`."""


class MatchResult:
    """Its tables are frames of the kind that came in, and are made when they are first asked for."""

    def __init__(self, job: Job, run: MatchRun, lessons: Lessons | None = None) -> None:
        self._job, self._run, self._results = job, run, run.results
        self._lessons = lessons or Lessons(run.results.entity)

    @cached_property
    def clusters(self) -> Frame:
        """`system`, `local_id`, `euid`, and the rows' own columns."""
        parts = (self._job.frames[name][positions - 1] for name, positions in self._job.files.positions.items())
        table = beside(self._run.clusters, pl.concat(parts, how="diagonal_relaxed"))
        frame, index = self._job.kind.with_own_types(table, table.columns[3:]), self._job.kind.pandas_index
        if index is None or [len(given) for given in self._job.frames.values()] != [len(index)]:
            return frame
        # pandas assigns by index, so under any other `frame["euid"] = clusters["euid"]` would mix the rows up.
        (positions,) = self._job.files.positions.values()
        return frame.set_axis(index[positions.to_numpy() - 1].set_names([None] * index.nlevels))

    @cached_property
    def golden(self) -> Frame:
        """Each entity's best value of each field."""
        return self._job.kind(self._golden(np.arange(len(self._run.euids))))

    @cached_property
    def reviews(self) -> Frame:
        """The potential duplicates, explained."""
        return self._job.kind(self._run.reviews())

    @cached_property
    def suspects(self) -> Frame:
        """The entities that look wrong."""
        return self._job.kind(self._run.suspects())

    @cached_property
    def links(self) -> Frame:
        """The links that made the entities, explained."""
        return self._job.kind(self._run.assumed())

    @cached_property
    def rejects(self) -> Frame:
        """The rows that could not be matched, with the reasons."""
        return self._job.kind(self._job.files.rejects)

    @cached_property
    def retired(self) -> Frame:
        """Each EUID of `previous` that has merged into another, and that `survivor`."""
        now = self._run.clusters
        rows = (now if self._job.previous is None else self._job.previous).join(
            now.rename({"euid": "survivor"}), on=NAME
        )
        rows = rows.filter(~pl.col("euid").is_in(now["euid"].implode()))
        return self._job.kind(rows.select("euid", "survivor").unique().sort("euid"))

    @property
    def notes(self) -> list[str]:
        """What was assumed about the columns, and what the run worked out."""
        notes = [*self._job.files.notes, *self._summary.notes]
        return [_OPTION.sub(lambda option: f"{option[1].replace('-', '_')}=", note) for note in notes]

    def explain(self, a: RecordName, b: RecordName) -> Pair:
        """Why two records weigh what they do, whether or not they were ever compared."""
        left, right = (self._numbers[[self._row_of(name)]] for name in (a, b))
        return self._pairs(Links(left, right, np.full(1, np.nan), np.zeros(1, np.uint8), np.zeros(1, np.int16)))[0]

    def entity(self, euid: str) -> Entity:
        """Its records, its golden record and its weakest links."""
        if not len(rows := where_true((self._run.euids == str(euid)).to_numpy())):
            raise InputError("There is no entity with that EUID. An EUID is text, and keeps its leading zeros.")
        merges = self._results.resolution.merges
        inside = where_true(np.isin(merges.left, self._numbers[rows]))
        weakest = merges.take(inside[np.argsort(merges.weight[inside], kind="stable")[:_LINKS_SHOWN]])
        golden = _filled(self._golden(rows).drop("euid").row(0, named=True))
        return Entity(euid, len(rows), self._aligned(rows[:_RECORDS_SHOWN].tolist()), golden, self._pairs(weakest))

    def evaluate(self, truth: Frame) -> Evaluation:
        """`truth` has `local_id` and `entity`, and `system` if systems share ids. Or it has labelled pairs."""
        table, entity, ids = to_table("The truth", truth), self._results.entity, self._results.match.ids
        if "decision" in map(str.lower, table.columns):
            pairs = JudgedPairs.of("The truth", table).numbered(ids, np.arange(len(ids)), whole=True)
            if not len(pairs.same):
                raise InputError("The truth has no pair with a decision.")
            merged = entity.take(pairs.left) == entity.take(pairs.right)
            accuracy = Accuracy(int((merged & pairs.same).sum()), int(merged.sum()), int(pairs.same.sum()))
            spread = intervals_of_pairs(accuracy)
        else:
            known = Truth.of("The truth", table)
            true_entities = known.entities_of(ids)
            known.coverage_notes(int((true_entities >= 0).sum()))
            accuracy, spread = Accuracy.of(entity, true_entities), intervals(entity, true_entities)
        return Evaluation(*astuple(accuracy), *spread)

    def questions(self, count: int = _AT_ONCE) -> Frame:
        """The pairs whose answers would teach most. Fill in `decision`, and give them to `teach`."""
        return self._job.kind(question_table(self._run, self._lessons.choose(self._open, count), self._row))

    def teach(self, answers: Frame) -> "MatchResult":
        """A new result, which has learnt from these answers and all earlier ones, and abides by them."""
        new = JudgedPairs.of("The answers", to_table("The answers", answers))
        lessons = self._lessons.after(self._results, self._open, new)
        job = replace(self._job, judged=with_answers(self._job.judged, new, self._run, self._open))
        with showing_progress() as progress:
            return MatchResult(job, job.run(progress), lessons)

    def ask(self, count: int = 50) -> "MatchResult":
        """Shows questions one by one, takes the answers from the keyboard, and gives the taught result."""
        result, going, count = self, True, checked_count(count)
        while going and count > 0:
            chosen = result._lessons.choose(result._open, min(count, _AT_ONCE))
            answers, going = ask(question_table(result._run, chosen, result._row), result.explain)
            result, count = result.teach(answers) if len(answers) else result, count - _AT_ONCE
            print(result.progress)
        return result

    @property
    def answers(self) -> Frame:
        """All the answers so far. They can come back as `labels`, here or in `mdm match`."""
        return self._job.kind((self._job.judged or NO_ANSWERS).table())

    @property
    def progress(self) -> str:
        """What the answers have changed, and whether more would help."""
        return self._lessons.progress(self._results, self._open)

    def save(self, path: Path | str) -> None:
        """Writes the rules and the weights as JSON, for `match(..., model=path)`."""
        saved = SavedModel.of(self._run, self._job.last_entity, self._job.judged or NO_ANSWERS)
        write_text(_path(path), saved.model_dump_json(by_alias=True))

    def to_hub(self, folder: Path | str, database: str | None = None) -> MasterIndex:
        """Makes a hub of these rows, with these EUIDs and answers, and loads it."""
        with showing_progress() as progress:
            progress("Loading the hub")
            make_hub(self._job, self._run, _path(folder).resolve(), database)
        return MasterIndex(folder)

    def __repr__(self) -> str:
        found = self._summary
        return f"{found.records:,} records, {found.entities:,} entities, {found.potential_duplicates:,} reviews"

    def _repr_html_(self) -> str:
        progress = self.progress if self._lessons.answers else None
        return render("notebook.html", found=self._summary, notes=self.notes, progress=progress)

    @cached_property
    def _summary(self) -> MatchSummary:
        return self._run.summary()

    @cached_property
    def _open(self) -> list[Question]:
        return open_questions(self._run)

    @cached_property
    def _numbers(self) -> Ints:
        return inverse(self._results.match.order)

    def _row_of(self, name: RecordName) -> int:
        *system, local_id = name if isinstance(name, tuple | list) else (name,)
        wanted = dict(zip(("local_id", "system"), map(text_of, (local_id, *system)), strict=False))
        rows = self._results.match.ids.with_row_index().filter(**{key: text or "" for key, text in wanted.items()})
        if len(rows) != 1:
            problem = "Several systems have that id" if len(rows) else "There is no such record"
            raise InputError(f"{problem}. Name a record as (system, local_id).")
        return int(rows["index"][0])

    def _row(self, row: int) -> Row:
        values = self._job.files.records.row(int(row), named=True)
        return _filled({name: values.pop(name) for name in NAME} | values)

    def _aligned(self, rows: list[int]) -> list[Row]:
        """Each with every field that any of them fills, in the fields' order."""
        found = list(map(self._row, rows))
        names = [name for name in (*NAME, *self._job.files.records.columns) if any(name in row for row in found)]
        return [{name: row.get(name, "") for name in names} for row in found]

    def _pairs(self, links: Links) -> list[Pair]:
        order, entity = self._results.match.order, self._results.entity
        threshold = self._results.match.model.settings.match_threshold.bits
        explanations = self._run.explain(links, np.arange(len(order)), lambda explanation: explanation)
        return [
            Pair(self._aligned([a, b]), explanation, bool(entity[a] == entity[b]), threshold)
            for a, b, explanation in zip(order[links.left], order[links.right], explanations, strict=True)
        ]

    def _golden(self, rows: Ints) -> pl.DataFrame:
        files, entities = self._job.files, pl.Series(self._results.entity[rows], dtype=pl.Int64)
        records = files.records[rows].with_columns(
            _entity_id=entities, _record_id=pl.Series(rows, dtype=pl.Int64), _received_at=datetime.now(UTC)
        )
        standardizer = Standardizer(files.config, self._results.match.model.conventions)
        golden = golden_records(records, plan_groups(files.config, files.entity_type), standardizer)
        names = pl.DataFrame({"entity_id": entities, "euid": self._run.euids[rows]}).unique()
        euids = golden.join(names, on="entity_id", maintain_order="left").select("euid")
        return beside(euids, golden["values"].struct.unnest())


def _path(given: object) -> Path:
    if not isinstance(given, str | Path):
        raise InputError(f"Give a path, not {type(given).__name__}.")
    return Path(given)


def _filled(values: dict[str, Any]) -> Row:
    return {name: text for name, value in values.items() if value and (text := text_of(value))}
