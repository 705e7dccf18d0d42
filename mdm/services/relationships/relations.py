"""The relations that an index has."""

from mdm.model.config import HubConfig
from mdm.model.entity_type import EntityType
from mdm.model.relations import RelationRules, relations_in
from mdm.store import schema
from mdm.store.database import Connection
from mdm.store.live_queries import MODELS
from mdm.store.relationships import LinkQueries
from mdm.store.rows import read_rows


def index_relations(connection: Connection, config: HubConfig) -> dict[str, RelationRules]:
    """By its models' fields and survivorship, and by today's `relations`."""
    models = read_rows(connection, schema.models, "entity_type", "config", status="active")
    settings = {row["entity_type"]: row["config"]["entity_types"][row["entity_type"]] for row in models}
    frozen = {name: EntityType.model_validate(spec) for name, spec in settings.items()}
    return relations_in(config.entity_types | frozen, config.relations)


class Relations:
    """Keeps the relations and their queries, which are slow to build, until a model changes."""

    def __init__(self, config: HubConfig) -> None:
        self._config = config
        self.subscribed = sorted(
            {name for each in config.subscribers.values() for name in config.relations_sent_to(each)}
        )
        """Those of which some subscriber is told."""
        self._known: tuple[object, dict[str, RelationRules]] = None, {}
        self._queries: dict[tuple[tuple[RelationRules, ...], bool], LinkQueries] = {}

    def read(self, connection: Connection) -> dict[str, RelationRules]:
        models, known = sorted(map(tuple, connection.execute(MODELS))), self._known
        if models != known[0]:
            known = self._known = models, index_relations(connection, self._config)
            self._queries = {}
        return known[1]

    def queries(self, relations: tuple[RelationRules, ...], *, past: bool) -> LinkQueries:
        return self._queries.setdefault((relations, past), LinkQueries(relations, past))
