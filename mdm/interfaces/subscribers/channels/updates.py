"""For each batch, a CSV file of the rows that a source system should change, as `mdm export updates` writes them."""

from mdm.connectors.streams import as_bytes
from mdm.interfaces.opened_hub import OpenedHub
from mdm.interfaces.subscribers.audience import Audience
from mdm.interfaces.subscribers.channels.files import FilesChannel
from mdm.interfaces.subscribers.messages import MessageBatch
from mdm.interfaces.updates.rows import Updates
from mdm.model.errors import ConfigError
from mdm.model.subscribers import Files
from mdm.services.relationships.graph import Graph
from mdm.store.live_queries import ENTITIES_BY_EUID, fetch


class UpdatesChannel(FilesChannel):
    def __init__(self, settings: Files, audience: Audience, opened: OpenedHub) -> None:
        super().__init__(settings, audience.name, opened.hub.folder)
        self._audience, self._opened = audience, opened

    def send(self, batch: MessageBatch) -> None:
        """The rows are as the index has them now, so a batch that is sent again never takes a system backwards."""
        audience, live = self._audience, self._opened.live
        sources = self._opened.hub.config.sources_of(audience.entity_type).items()
        if not (source := next((name for name, each in sources if each.system == audience.system), None)):
            raise ConfigError(f"No source gives the columns of {audience.system}, so it cannot be sent updates.")
        euids = {message["euid"] for message in batch.messages if message.get("records")}
        with live.database.reading() as connection:
            rules = live.rules(audience.entity_type, connection)
            hidden = set(rules.model.spec.all_fields) - set(audience.clear_fields)
            updates = Updates(Graph.at(connection, self._opened.relations), rules, source, hidden)
            rows = updates.rows([entity.entity_id for entity in fetch(connection, ENTITIES_BY_EUID, euids)])
        if rows.height:
            self.deliver(as_bytes(rows, "csv"), "csv")
        if erased := [message for message in batch.messages if message["type"] == "erased"]:
            super().send(MessageBatch(batch.number, erased))
