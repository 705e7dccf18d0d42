"""`mdm.api.match`: data frames in, a result out."""

from collections.abc import Mapping
from pathlib import Path
from typing import get_args

import polars as pl

from mdm.api.data_frames import Frame, FrameKind, to_polars, to_table
from mdm.api.notebook.job import NAME, Job
from mdm.api.notebook.progress import showing_progress
from mdm.api.notebook.result import MatchResult
from mdm.api.notebook.saved_model import SavedModel
from mdm.cleansing.columns import find_column
from mdm.connectors.data_frames import frame_table
from mdm.model.config import HubConfig
from mdm.model.errors import ConfigError, InputError
from mdm.model.locations import Location
from mdm.model.matching import OrganizationIs
from mdm.model.mistakes import Mistake, must_be_a_name
from mdm.pipelines.intake.tables import SourceTable
from mdm.pipelines.matching.file_config import config_for_files
from mdm.pipelines.matching.file_records import FileSet, records_of
from mdm.pipelines.matching.run import untrained_model
from mdm.quality.inference.proposal import Choices, Origin, SourceFile
from mdm.services.matching.bulk import encode_records, thread_pool
from mdm.services.matching.labels import JudgedPairs
from mdm.services.matching.sliced import SlicedTable
from mdm.services.named_columns import named_columns

_ALONE = "records"
"""The system of a frame that comes by itself."""


def match(
    frames: Frame | Mapping[str, Frame],
    *,
    id: str | None = None,
    entity: str | None = None,
    unique: bool = False,
    organization_is: OrganizationIs | None = None,
    locale: str | None = None,
    config: Path | str | None = None,
    labels: Frame | None = None,
    model: Path | str | None = None,
    previous: Frame | None = None,
    workers: int | None = None,
) -> MatchResult:
    """Finds the rows that are the same thing, in one frame or in several by the names of their systems.

    The options are those of `mdm match`. `model` is a file that `MatchResult.save` wrote, and `previous` an earlier
    result's `clusters`, whose records keep their EUIDs.
    """
    given = _by_system(frames)
    _check_options(id=id, entity=entity, locale=locale, config=config, model=model)
    if organization_is not in (None, *get_args(OrganizationIs)):
        raise ConfigError("organization_is must be 'site' or 'company'.")
    if not isinstance(unique, bool):
        raise ConfigError("unique must be True or False. To say it of only some systems, give a config.")
    if workers is not None and not (isinstance(workers, int) and workers > 0):
        raise ConfigError("workers must be a whole number from 1.")
    if model and (entity or unique or organization_is or locale or config):
        raise ConfigError("A model has settled entity, unique, organization_is, locale and config. Leave them out.")
    with showing_progress() as progress:
        typed = {name: to_polars(f"The frame {name}", frame) for name, frame in given.items()}
        saved = SavedModel.read(Path(model)) if model else None
        euids = None if previous is None else _euids_of(previous)
        if euids is not None and saved:
            typed = _with_earlier_rows(typed, to_polars("previous", previous), euids, saved)
        rules = saved.config_for([*typed]) if saved else Path(config) if config else None
        files = _read(typed, rules, Choices(id, entity, unique, locale))
        if euids is not None and not all(source.id for source in files.config.sources.values()):
            raise InputError("Rows can keep their EUIDs only if they have ids. Name the column with id=.")
        progress("Standardizing")
        start = saved.model if saved else untrained_model(files, organization_is)
        with thread_pool(workers) as pool:
            encoded = encode_records(files.records, files.config, files.entity_type, start, pool)
        judged = None if labels is None else JudgedPairs.of("labels", to_table("labels", labels))
        if euids is not None and saved:
            judged = saved.still_apart(encoded.ids, judged)
        job = Job(typed, FrameKind.of([*given.values()]), files, encoded, saved or start, judged, euids, workers)
        return MatchResult(job, job.run(progress))


def _by_system(frames: Frame | Mapping[str, Frame]) -> dict[str, Frame]:
    if isinstance(frames, str | Path):
        raise InputError("match takes data frames. Read the file first, or use the command `mdm match`.")
    if isinstance(frames, list | tuple):
        raise InputError("Give several frames by their systems' names: match({'clinic': clinic, 'lab': lab}).")
    given = dict(frames) if isinstance(frames, Mapping) else {_ALONE: frames}
    if not given:
        raise InputError("Give at least one frame.")
    for name in given:
        try:
            must_be_a_name(name if isinstance(name, str) else "")
        except Mistake as mistake:
            raise ConfigError(f"{name!r} cannot be a system's name: {mistake.problem}") from None
    return given


def _check_options(**options: object) -> None:
    for name, value in options.items():
        if not isinstance(value, str | Path | None):
            raise ConfigError(f"{name} must be text, not {type(value).__name__}.")


def _read(frames: dict[str, pl.DataFrame], rules: HubConfig | Path | None, chosen: Choices) -> FileSet:
    sources, found = {}, []
    for name, frame in frames.items():
        if not frame.width:
            raise InputError(f"The frame {name} has no columns.")
        batch = (table := frame_table(name, frame)).collect()
        sources[name] = SourceTable(SlicedTable.of(batch.rows), batch.unreadable_frame)
        found.append(SourceFile(name, Origin(Location(path=name)), batch.rows.lazy(), table.lists))
    if isinstance(rules, Path):
        origins = {file.system: file.origin for file in found}
        rules = config_for_files(rules, origins, chosen.checked(), lambda name: sources[name].rows.whole)
    return records_of(sources, found, rules, chosen, [])


def _euids_of(previous: Frame) -> pl.DataFrame:
    typed = to_polars("previous", previous)
    if any(kind.is_numeric() for name, kind in typed.schema.items() if name.lower() == "euid"):
        raise InputError("previous has its EUIDs as numbers, which lose leading zeros. Read the file's ids as text.")
    rows = named_columns("previous", frame_table("previous", typed), (*NAME, "euid")).select(*NAME, "euid")
    if rows.null_count().sum_horizontal().item() or rows.select(NAME).is_duplicated().any():
        raise InputError("previous must have one row for each record, with its system, local_id and euid.")
    return rows


def _with_earlier_rows(
    frames: dict[str, pl.DataFrame], previous: pl.DataFrame, euids: pl.DataFrame, saved: SavedModel
) -> dict[str, pl.DataFrame]:
    """Adds the earlier rows that have not come again, so that a new row can join their entities."""
    whole = dict(frames)
    for name, source in saved.sources.items():
        earlier = previous.filter(euids["system"] == source.system)
        earlier = earlier.select(pl.exclude(*NAME, "euid")).rename(_as_given)
        if not (source.id and all(find_column(column, earlier.columns) for column in source.id.columns)):
            continue
        if name in frames:
            ids = _read({name: frames[name]}, saved.config_for([name]), Choices()).records["local_id"]
            again = euids.filter(system=source.system)["local_id"].is_in(ids.implode())
            earlier = earlier.filter(~again).select(pl.selectors.by_name(frames[name].columns, require_all=False))
            earlier = pl.concat([earlier, frames[name]], how="diagonal_relaxed")
        whole[name] = earlier
    return whole


def _as_given(column: str) -> str:
    name = column.removesuffix("_field")
    return name if name in (*NAME, "euid") else column
