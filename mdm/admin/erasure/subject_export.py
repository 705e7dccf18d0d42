"""All that is held on one entity, with who has read it. It is found just as an erasure would find it.

The members of what `mdm subject` writes are:

- `golden_records`, `records`, `golden_versions` and `record_versions`: the values, now and earlier.
- `rejects`, `queue`, `dead_letters`, `held_updates` and `corrections`: what was sent and not applied.
- `transactions`, `events` and `entities`: what happened, by whom and why.
- `assumed_matches`, `potential_duplicates`, `judgements`, `judged_records`, `locks`, `proposals`, `review_cases` and
  `legal_holds`: what the matcher and people decided.
- `access`: each read and write in the audit log. One with `bulk` is an export, backup or query that may have held it.
- `sent`: each message to a subscriber.

Over HTTP and in the pages, the caller's role must see every field.
"""

from typing import Any

from mdm.admin.erasure.erasing import survey
from mdm.admin.erasure.files import subject_corrections
from mdm.admin.erasure.holds import holds_on
from mdm.admin.erasure.places import PLACES, SubjectRows
from mdm.admin.erasure.subject import Subject
from mdm.interfaces.subscribers.ledger import list_sent
from mdm.model.access import Caller, ForbiddenError
from mdm.services.access.audit_people import person_with
from mdm.services.access.audit_search import whole_log
from mdm.services.access.audit_writes import copy_writes
from mdm.services.access.guard import Access
from mdm.services.erasure_ledger.ledger import now
from mdm.services.hub import Hub
from mdm.services.live.errors import NotFoundError
from mdm.store.audit_queries import Question
from mdm.store.database import Connection, Database
from mdm.store.placement import WITH_THE_QUEUE, all_tables, beside
from mdm.store.subject_rows import found_rows

_SAID_OTHERWISE = ("mdm_audit", "mdm_child_rows")


def export_subject(hub: Hub, caller: Caller, euid: str, entity_type: str | None = None) -> dict[str, Any]:
    """Nothing in it is masked, and the export is itself audited."""
    with Access(hub) as access, Database(hub.database_url) as index:
        copy_writes(index, access.log)
        with index.reading() as connection, beside(connection, access.database, writes=False) as aside:
            subject = survey(hub, index, connection, euid, entity_type)
            if not (subject.records or any(version.data for version in subject.versions)):
                raise NotFoundError("That entity has been erased. Only its receipt is held.")
            if access.mask(caller, subject.entity_type).hidden:
                raise ForbiddenError("The export holds every field, and your role may not see them all.")
            found = _rows(subject, aside) | {
                "corrections": [correction.model_dump() for correction in subject_corrections(subject)]
            }
            person = person_with(connection, subject.euids[0])
            found["legal_holds"] = [hold.hold.model_dump() for hold in holds_on(subject)]
        found["sent"] = [message.model_dump() for message in list_sent(index, access.database, None, subject.euids[0])]
        access.audit(caller, "subject_export", subject.entity_type, subject.euids)
        lines = whole_log(access.log, Question([person])) if person else ()
        found["access"] = [
            # An entry may name other people too, and they are left out.
            line.model_dump(include={"at", "actor", "via", "action", "what", "address"}) | {"bulk": line.is_bulk}
            for line in lines
        ]
    return {"euid": subject.euids[0], "entity_type": subject.entity_type, "exported_at": now(), **found}


def _rows(subject: Subject, aside: Connection) -> dict[str, list[dict[str, Any]]]:
    tables, found = {table.name: table for table in all_tables()}, {}
    for name, steps in PLACES.items():
        connection, table = aside if name in WITH_THE_QUEUE else subject.connection, tables[name]
        if steps and isinstance(steps[0], SubjectRows) and name not in _SAID_OTHERWISE:
            rows = found_rows(connection, table, steps[0].find(subject, connection, table))
            found[name.removeprefix("mdm_")] = [dict(row) for row in rows]
    return {name: found[name] for name in ("golden_records", "records", *found)}
