"""A result's rules and weights as one JSON file, to match later rows with."""

import json
from concurrent.futures import Executor
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import polars as pl
from pydantic import BaseModel, ValidationError

from mdm.connectors.data_frames import frame_table
from mdm.match.model import MatchModel
from mdm.model.config import HubConfig
from mdm.model.errors import InputError
from mdm.model.formats import SAVED_MODEL
from mdm.model.sources import Source
from mdm.pipelines.load.inheritance import highest_number
from mdm.pipelines.matching.run import MatchRun
from mdm.services.matching.bulk import BulkMatch, Encoded, frozen_matcher
from mdm.services.matching.labels import PAIR, JudgedPairs


class SavedModel(BaseModel):
    format: int = SAVED_MODEL.current
    rules: dict[str, Any]
    sources: dict[str, Source]
    model: MatchModel
    apart: dict[str, MatchModel] = {}
    """The models of the systems that were matched apart, by their names."""
    last_entity: int
    """The highest number that an EUID has had."""

    different: list[tuple[str, str, str, str]] = []
    """The pairs of records that were judged different, by system and local id."""

    @classmethod
    def of(cls, run: MatchRun, last_entity: int, judged: JudgedPairs) -> Self:
        rules = json.loads(run.config.rules())
        if "plugins" in rules:
            raise InputError("Rules with plug-in files cannot be saved as a model. Keep their mdm.yaml instead.")
        return cls(
            rules=rules,
            sources=run.config.sources,
            model=run.results.match.model,
            apart={_named(part.match.ids["system"].unique().to_list()): part.match.model for part in run.parts},
            last_entity=max(last_entity, highest_number(run.euids, run.config.euid)),
            different=judged.rows.unique(PAIR, keep="last", maintain_order=True).filter(same=False)[PAIR].rows(),
        )

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls.model_validate(SAVED_MODEL.upgraded(json.loads(path.read_bytes())))
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}.") from None
        except (ValueError, ValidationError):
            raise InputError(f"{path} is not a model that `save` wrote.") from None

    def config_for(self, systems: list[str]) -> HubConfig:
        if unknown := set(systems) - set(self.sources):
            raise InputError(f"The model knows the frames {', '.join(self.sources)}, and not {min(unknown)}.")
        # A model file holds no code: plug-in files that it carried would otherwise run on being read.
        config = HubConfig.from_rules(self.rules | {"plugins": ()}, Path())
        return config.model_copy(update={"sources": {name: self.sources[name] for name in systems}})

    def still_apart(self, ids: pl.DataFrame, later: JudgedPairs | None) -> JudgedPairs | None:
        """Its answers about these records, before any `later` ones. Those that said same live on in the EUIDs."""
        pairs = pl.DataFrame(self.different, dict.fromkeys(PAIR, pl.String), orient="row")
        for side in (PAIR[:2], PAIR[2:]):
            pairs = pairs.join(ids, left_on=side, right_on=["system", "local_id"], how="semi")
        if pairs.is_empty():
            return later
        kept = JudgedPairs.of("The model", frame_table("The model", pairs.with_columns(decision=pl.lit("different"))))
        return replace(later, rows=pl.concat([kept.rows, later.rows])) if later else kept

    def matcher(self, encoded: Encoded, whole: bool, pool: Executor) -> BulkMatch:
        model = self.model if whole else self.apart.get(_named(encoded.ids["system"].unique().to_list()), self.model)
        return frozen_matcher(encoded, model, pool)


def _named(systems: list[str]) -> str:
    return ", ".join(sorted(systems))
