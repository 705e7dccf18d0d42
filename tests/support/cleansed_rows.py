"""Cleansing a few rows, with the records and the rejects as frames."""

from mdm.model.memory import Room
from mdm.pipelines.intake.tables import SourceTable, cleanse_tables
from mdm.services.matching.sliced import SlicedTable


def cleanse_rows(config, entity_type, sources, *judge):
    tables = {name: SourceTable(SlicedTable.of(given.rows), given.unreadable) for name, given in sources.items()}
    cleansed = cleanse_tables(config, entity_type, tables, Room(), *judge)
    return cleansed._replace(records=cleansed.records.whole, rejects=cleansed.rejects.whole)
