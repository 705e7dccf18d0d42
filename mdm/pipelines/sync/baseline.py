"""Where the load leaves each source, so that the first sync takes only what changed since."""

import polars as pl

from mdm.pipelines.intake.extract import Extracted
from mdm.pipelines.sync.digests import by_id, digest_parts
from mdm.pipelines.sync.position import Position
from mdm.pipelines.sync.rows import Rows
from mdm.pipelines.sync.watermark import advance
from mdm.services.hub import Hub
from mdm.store import schema
from mdm.store.database import Table


def baseline_rows(hub: Hub, extracted: Extracted) -> dict[Table, pl.DataFrame]:
    source = extracted.source
    mark = advance(source, hub.config.sources[source].sync, extracted.path, None, extracted.taken_at)
    position = Position(files=extracted.files, watermark=mark)
    return {
        schema.source_positions: pl.DataFrame({"source": [source], "position": [position.model_dump_json()]}),
        schema.source_digests: digest_parts(source, by_id(Rows.of(hub, source, extracted.path).digests)),
    }
