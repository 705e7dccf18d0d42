"""The master index's tables, the same on both databases."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Dialect,
    Double,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    SmallInteger,
    Table,
    Text,
    TypeDecorator,
    text,
)

REVISION = "0010"
"""The migration that gives these tables."""

metadata = MetaData(naming_convention={"pk": "%(table_name)s_pk", "fk": "%(table_name)s_%(column_0_name)s_fk"})


class Instant(TypeDecorator[datetime]):
    """A time in UTC. SQLite would keep the clock's reading and drop the zone."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


# SQLite stores rows in the order of a key declared INTEGER, and then needs no index for it.
Id = BigInteger().with_variant(Integer, "sqlite")
# Compared byte by byte: quick to index, and in the same order on both databases.
Name = Text().with_variant(Text(collation="C"), "postgresql")


def _key(name: str, *references: ForeignKey) -> Column[int]:
    return Column(name, Id, *references, primary_key=True, autoincrement=False)


def _required(name: str, kind: Any, *references: ForeignKey) -> Column[Any]:
    return Column(name, kind, *references, nullable=False)


def _only(condition: str) -> dict[str, Any]:
    return {"postgresql_where": text(condition), "sqlite_where": text(condition)}


def _to(table: Table) -> ForeignKey:
    return ForeignKey(next(iter(table.primary_key)))


# One row. A writer locks it first and holds it to the commit, so these numbers are in commit order.
counters = Table(
    "mdm_counters",
    metadata,
    _key("counters_id"),
    _required("last_entity", Id),
    _required("last_record", Id),
    _required("last_transaction", Id),
    _required("last_event", Id),
    Column("lineage", Name),  # of the database that issued them. A failover or a copy has another
    Column("ledger_edition", Name),  # differs after each change to mdm_ledger
)

# Nothing refers to the next two tables, so a bulk load never locks their readers out.
loads = Table(
    "mdm_loads",
    metadata,
    Column("image", Name, primary_key=True),
    _required("inputs", Name),
    _required("committed_at", Instant),
)

models = Table(
    "mdm_models",
    metadata,
    _key("model_id"),
    _required("entity_type", Name),
    _required("status", Name),  # active or retired
    _required("config", JSON),  # the rules of mdm.yaml, as they were
    _required("body", Text),
    _required("transaction_id", Id),  # tells it from a model that had its number before the index started over
    Column("key_set", Id),  # the earlier model whose rows of keys it has taken over
    Column("edition", Text),  # of the code that counted its values and derived the index's keys
    Column("later_generic", Text),  # JSON: the values that have become generic since it was frozen
)

transactions = Table(
    "mdm_transactions",
    metadata,
    _key("transaction_id"),
    _required("kind", Name),
    _required("actor", Text),
    Column("reason", Text),
    _required("committed_at", Instant),
    Column("first_event", Id),  # null for a load, whose events are too many to list
    Column("last_event", Id),
    Index("mdm_transactions_by_time", "committed_at"),
    Index("mdm_transactions_of_status", "transaction_id", **_only("kind IN ('deactivate', 'reactivate', 'delete')")),
)

entities = Table(
    "mdm_entities",
    metadata,
    _key("entity_id"),
    _required("entity_type", Name),
    _required("euid", Name),
    # active; inactive while all its records are; or retired. The row stays, so that the EUID is not issued again.
    _required("status", Name),
    Column("survivor_id", Id, ForeignKey("mdm_entities.entity_id")),
    Index("mdm_entities_one_per_euid", "euid", unique=True),
    Index("mdm_entities_by_survivor", "survivor_id", **_only("survivor_id IS NOT NULL")),
)

# In the next two, transaction_id is the transaction that wrote the row's present values.
records = Table(
    "mdm_records",
    metadata,
    _key("record_id"),
    Column("entity_id", Id, _to(entities)),
    _required("transaction_id", Id, _to(transactions)),
    Column("updated_at", Instant),  # by the source's own clock
    _required("received_at", Instant),
    _required("entity_type", Name),
    _required("system", Name),
    _required("local_id", Name),
    _required("status", Name),  # active, inactive, deleted or merged. Only the first has keys and golden values
    _required("data", JSON),  # fields and child lists, as they came
    Column("survivor_id", Id),  # the record that a merged one gave way to
    Column("confirmed_at", Instant),  # when the same values last came again
    Index("mdm_records_one_per_local_id", "local_id", "system", "entity_type", unique=True),
    Index("mdm_records_by_entity", "entity_id"),
    Index("mdm_records_by_system", "system"),
)

golden_records = Table(
    "mdm_golden_records",
    metadata,
    _key("entity_id", _to(entities)),
    _required("transaction_id", Id, _to(transactions)),
    _required("data", JSON),
    _required("origins", JSON),
)

# The rows that the last two tables held before. Nothing is copied here until it is overwritten.
record_versions = Table(
    "mdm_record_versions",
    metadata,
    _key("record_id"),
    _key("transaction_id"),
    Column("updated_at", Instant),
    _required("received_at", Instant),
    _required("status", Name),
    _required("data", JSON),
    Column("survivor_id", Id),
)

golden_versions = Table(
    "mdm_golden_versions",
    metadata,
    _key("entity_id"),
    _key("transaction_id"),
    _required("data", JSON),
    _required("origins", JSON),
)

# The child lists in `records.data` again, a row each, for SQL.
child_rows = Table(
    "mdm_child_rows",
    metadata,
    _key("record_id", _to(records)),
    Column("child", Name, primary_key=True),
    _key("position"),
    Column("subtype", Text),
    _required("data", JSON),
)

# The next two have rows for each version of a record: those with the record's own `transaction_id` hold now.
# A link names its target by `to_id`: a local id of `to_system`, or else a value of the identifier field `to_by`.
# It starts from the record itself unless the `from_` columns name another.
references = Table(
    "mdm_references",
    metadata,
    _key("record_id", _to(records)),
    _key("transaction_id"),
    _key("position"),
    _required("relation", Name),
    _required("field", Name),  # or child list
    _required("to_type", Name),
    Column("to_system", Name),
    Column("to_by", Name),
    _required("to_id", Name),
    Column("from_type", Name),
    Column("from_system", Name),
    Column("from_by", Name),
    Column("from_id", Name),
    Column("starts", Name),  # YYYY-MM-DD
    Column("ends", Name),
    Column("attributes", JSON(none_as_null=True)),
    Index("mdm_references_by_target", "to_id", "record_id"),
    Index("mdm_references_by_origin", "from_id", **_only("from_id IS NOT NULL")),
)

# Only the identifiers that some reference names records by.
record_identifiers = Table(
    "mdm_record_identifiers",
    metadata,
    _key("record_id", _to(records)),
    _key("transaction_id"),
    Column("field", Name, primary_key=True),
    _required("value", Name),
    Index("mdm_record_identifiers_by_value", "value"),
)

# Ten rows a record, so it is kept to 16 bytes and one index. A record's keys are found by computing them again,
# and `mdm check` stands in for a foreign key.
record_keys = Table(
    "mdm_record_keys",
    metadata,
    Column("key", BigInteger, primary_key=True, autoincrement=False),
    Column("record_id", Integer, primary_key=True, autoincrement=False),
    Column("model_id", SmallInteger, primary_key=True, autoincrement=False),
    sqlite_with_rowid=False,
)

# From here on, a row holds from its `transaction_id` until the transaction that it was `ended_by`.
assumed_matches = Table(
    "mdm_assumed_matches",
    metadata,
    _key("match_id"),
    _required("record_id", Id, _to(records)),
    _required("partner_id", Id, _to(records)),
    _required("transaction_id", Id, _to(transactions)),
    _required("model_id", Id),
    Column("weight", Double),
    Column("probability", Double),
    Column("rule", Text),
    _required("status", Name),  # active, undone by a steward, or superseded when a record changed
    Column("ended_by", Id),
    Index("mdm_assumed_matches_by_record", "record_id"),
    Index("mdm_assumed_matches_by_partner", "partner_id"),
    Index("mdm_assumed_matches_by_weight", "weight", "match_id"),  # Thousands have the same weight.
)

potential_duplicates = Table(
    "mdm_potential_duplicates",
    metadata,
    _key("duplicate_id"),
    _required("entity_a", Id, _to(entities)),
    _required("entity_b", Id, _to(entities)),
    _required("record_a", Id, _to(records)),
    _required("record_b", Id, _to(records)),
    _required("transaction_id", Id, _to(transactions)),
    _required("model_id", Id),
    Column("weight", Double),
    Column("probability", Double),
    _required("entity_type", Name),
    Column("reason", Text),
    _required("status", Name),  # open, moot, or the steward's decision
    Column("ended_by", Id),
    Index("mdm_potential_duplicates_by_entity_a", "entity_a"),
    Index("mdm_potential_duplicates_by_entity_b", "entity_b"),
    Index("mdm_potential_duplicates_by_weight", "weight"),
    Index("mdm_potential_duplicates_by_end", "ended_by", **_only("ended_by IS NOT NULL")),
)

# `same` keeps all of its records together; `different` keeps its two sides apart.
judgements = Table(
    "mdm_judgements",
    metadata,
    _key("judgement_id"),
    _required("transaction_id", Id, _to(transactions)),
    _required("verdict", Name),
    Column("ended_by", Id),
)

judged_records = Table(
    "mdm_judged_records",
    metadata,
    _key("judgement_id", _to(judgements)),
    _key("record_id", _to(records)),
    _required("side", Id),
    Index("mdm_judged_records_by_record", "record_id"),
)

# A steward's word on a link from the records of side 0 to those of side 1.
relationship_decisions = Table(
    "mdm_relationship_decisions",
    metadata,
    _key("decision_id"),
    _required("transaction_id", Id, _to(transactions)),
    _required("relation", Name),
    _required("verdict", Name),  # add, lock or end
    Column("starts", Name),
    Column("ends", Name),
    Column("attributes", JSON(none_as_null=True)),
    Column("ended_by", Id),
)

related_records = Table(
    "mdm_related_records",
    metadata,
    _key("decision_id", _to(relationship_decisions)),
    _key("record_id", _to(records)),
    _required("side", Id),
    Index("mdm_related_records_by_record", "record_id"),
)

held_updates = Table(
    "mdm_held_updates",
    metadata,
    _key("hold_id"),
    _required("record_id", Id, _to(records)),
    _required("transaction_id", Id, _to(transactions)),
    _required("model_id", Id),
    _required("weight", Double),
    Column("updated_at", Instant),
    _required("received_at", Instant),
    _required("data", JSON),
    _required("status", Name),  # open, moot, or the steward's decision
    Column("ended_by", Id),
    Index("mdm_held_updates_by_record", "record_id"),
)

locks = Table(
    "mdm_locks",
    metadata,
    _key("lock_id"),
    _required("entity_id", Id, _to(entities)),
    _required("set_on", Id),  # the entity that a steward locked, which may since have been merged into this one
    _required("transaction_id", Id, _to(transactions)),
    _required("field_group", Name),
    Column("record_id", Id, _to(records)),  # where the values were taken from, unless they were typed
    _required("data", JSON),
    Column("ended_by", Id),
    Index("mdm_locks_by_entity", "entity_id"),
)

# The feed, and the history of membership: a record's last `linked` or `unlinked` event says where it is.
# No personal data.
events = Table(
    "mdm_events",
    metadata,
    _key("event_id"),
    _required("transaction_id", Id, _to(transactions)),
    Column("entity_id", Id, _to(entities)),
    Column("record_id", Id, _to(records)),
    _required("kind", Name),
    Column("other_id", Id),  # a second entity
    Index("mdm_events_by_entity", "entity_id"),
    Index("mdm_events_by_record", "record_id"),
    Index("mdm_events_of_merges", "event_id", **_only("kind IN ('merged', 'split')")),
)

rejects = Table(
    "mdm_rejects",
    metadata,
    _key("reject_id"),
    _required("transaction_id", Id, _to(transactions)),
    _required("entity_type", Name),
    _required("source", Name),
    _required("data", JSON),  # the row's position, its original text and every reason
)

# How many of a transaction's rejects have left that list, so that a report still counts them. It is one less for a
# row that was listed again.
cleared_rejects = Table(
    "mdm_cleared_rejects",
    metadata,
    _key("transaction_id"),
    Column("source", Name, primary_key=True),
    _required("entity_type", Name),
    _required("rows", Id),
)

# The entities that look wrong, as examined after `transaction_id`. All of it can be worked out again.
suspects = Table(
    "mdm_suspects",
    metadata,
    _key("entity_id"),
    _required("transaction_id", Id),
    _required("model_id", Id),
    _required("record_a", Id),  # two records that show the fault
    _required("record_b", Id),
    _required("records", Id),
    _required("risk", Double),
    _required("reason", Text),  # names comparisons, never values
    _required("status", Name),  # open, or moot once it no longer looks wrong
)

# How far the suspects have followed the history.
suspect_marks = Table(
    "mdm_suspect_marks",
    metadata,
    Column("entity_type", Name, primary_key=True),
    _required("model_id", Id),
    _required("last_event", Id),
)

# The lasting id of each entity's group, as last looked at. An entity that has always stood alone needs no row.
group_members = Table(
    "mdm_group_members",
    metadata,
    _key("entity_id"),
    Column("grouping", Name, primary_key=True),
    _required("entity_type", Name),
    _required("lasting_id", Name),
    Index("mdm_group_members_by_group", "lasting_id"),
)

group_events = Table(
    "mdm_group_events",
    metadata,
    _key("change_id"),
    _required("transaction_id", Id),  # the index's last when the change was noticed
    _required("entity_id", Id),
    _required("entity_type", Name),
    _required("grouping", Name),
    _required("lasting_id", Name),
    _required("kind", Name),  # joined or left
    Index("mdm_group_events_by_group", "lasting_id"),
)

# The next two are a copy of what `references` and stewards' decisions come to today, as of the mark `links`.
golden_links = Table(
    "mdm_golden_links",
    metadata,
    _key("from_entity"),
    Column("relation", Name, primary_key=True),
    _key("to_entity"),
    _required("from_entity_type", Name),
    Column("record_id", Id),  # that states it, unless a steward does
    Column("starts", Name),
    Column("ends", Name),
    Column("attributes", Text),
    _required("rule", Name),
    _required("since", Id),  # the transaction that first stated it
    Column("rival", Id),  # a second parent that no steward has ruled on
    Column("conflict", Name),  # cycle or second_parent
    Index("mdm_golden_links_by_target", "to_entity"),
    Index("mdm_golden_links_by_record", "record_id"),
    Index("mdm_golden_links_in_conflict", "from_entity_type", **_only("conflict IS NOT NULL")),
)

ancestors = Table(
    "mdm_ancestors",
    metadata,
    _key("entity_id"),
    Column("relation", Name, primary_key=True),
    _key("depth"),
    _required("ancestor_id", Id),
    _required("ultimate", Id),  # 1 or 0
    _required("entity_type", Name),
    _required("euid", Name),
    _required("ancestor_euid", Name),
    Index("mdm_ancestors_by_euid", "euid"),
    Index("mdm_ancestors_by_ancestor", "ancestor_id"),
    Index("mdm_ancestors_by_ancestor_euid", "ancestor_euid"),
)

# How far those two, and the lasting ids of each grouping, have followed the history.
follower_marks = Table(
    "mdm_follower_marks",
    metadata,
    Column("follower", Name, primary_key=True),
    _required("last_event", Id),
    _required("last_transaction", Id),
    _required("edition", Name),
    _required("day", Name),
)

# For subscribers: an entity whose links or group have changed, though it may have no event of its own.
notices = Table(
    "mdm_notices",
    metadata,
    _key("notice_id"),
    _required("last_event", Id),  # the index's when the change was noticed
    _required("entity_id", Id),
    _required("about", Name),  # a relation or a grouping
)

# Who has a case of the review queue. A case gets its row when a steward first touches it.
review_cases = Table(
    "mdm_review_cases",
    metadata,
    Column("kind", Name, primary_key=True),
    _key("case_id"),
    Column("assignee", Name),
    Column("holder", Name),  # who has it open, until `held_until`
    Column("held_until", Instant),
    Column("sampled", Boolean),  # drawn at random
    Column("deferrer", Name),
    Column("deferred_at", Instant),
    Column("note", Text),
    Column("ticket", Id),  # of a decision on it that was queued
    Index("mdm_review_cases_by_holder", "holder"),
)

# Stewards' verdicts on assumed matches. Only the sampled ones tell the matcher's precision.
match_reviews = Table(
    "mdm_match_reviews",
    metadata,
    _key("match_id"),
    _required("entity_type", Name),
    _required("correct", Boolean),
    _required("sampled", Boolean),
    _required("actor", Text),
    _required("reviewed_at", Instant),
    Column("transaction_id", Id),  # which confirmed or undid it
)

# What came of each steward's latest decisions, and what `undo` needs to take one back.
recent_decisions = Table(
    "mdm_recent_decisions",
    metadata,
    Column("steward", Name, primary_key=True),
    Column("decided_at", Instant, primary_key=True),
    _required("entity_type", Name),
    _required("outcome", Text),
    Column("token", Text),  # null once it is undone, or if it cannot be
    _required("euids", JSON),
    Column("kind", Name),
    _required("left_cases", JSON),  # those of that kind that were refused
)

# Decisions that wait for a second approver.
proposals = Table(
    "mdm_proposals",
    metadata,
    _key("proposal_id"),  # random, so that a page left open never approves a later proposal
    _required("entity_type", Name),
    _required("proposer", Name),
    _required("proposed_at", Instant),
    _required("command", JSON),
    Column("kind", Name),  # with case_id, the case that it settles
    Column("case_id", Id),
    Column("probability", Double),
    Index("mdm_proposals_one_per_case", "kind", "case_id", unique=True),
)

# How far each source has been read. These two commit with the rows that they stand for.
source_positions = Table(
    "mdm_source_positions",
    metadata,
    Column("source", Name, primary_key=True),
    _required("position", JSON),
)

# A digest of each row as it was last read, by a digest of its local id. Later parts override earlier ones.
source_digests = Table(
    "mdm_source_digests",
    metadata,
    Column("source", Name, primary_key=True),
    _key("part"),
    _required("digests", Text),
)

INDEX_TABLES = [table for table in metadata.sorted_tables if table is not counters]
"""All that a load fills and that starting over empties, referenced tables first."""
