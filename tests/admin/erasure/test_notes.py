"""What an erasure takes out of free text that stays, and out of PostgreSQL's files."""

import json
from datetime import date

import psycopg
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mdm.admin.erasure.holds import place_hold
from mdm.admin.erasure.likeness import Likeness
from mdm.admin.erasure.notes import Redactor
from mdm.admin.erasure.receipts import find_receipt
from mdm.admin.housekeeping import tidy
from mdm.api import MasterIndex
from mdm.model.entity_type import EntityType
from mdm.standardize.locale import Locales

FIELDS = {
    "given": "given_name", "family": "family_name", "born": "birth_date", "email": "email",
    "ssn": {"type": "identifier", "issuer": "ssn"},
}  # fmt: skip
MOTHER = {"given": "Odile", "family": "Brandvold", "born": "1951-06-01", "ssn": "536-22-8174"}
MONTHS = Locales({})["us"]["months"]


@pytest.fixture
def master(tmp_path, database_url):
    config = {"locale": "us", "entity_types": {"person": {"fields": FIELDS}}, "systems": {"clinic": {}, "lab": {}}}
    (tmp_path / "mdm.yaml").write_text(json.dumps(config | {"database": database_url}))
    with MasterIndex(tmp_path) as master:
        yield master


@given(
    st.dates(min_value=date(1900, 1, 1)),
    st.sampled_from(
        ["%-m/%-d/%Y", "%d.%m.%Y", "%m-%d-%y", "%Y%m%d", "%Y / %m / %d", "%B %-d, %Y", "%-dth of %b %Y", "%d%b%Y"]
    ),
)
def test_a_birth_date_goes_in_any_spelling(born, spelling):
    spec, records = EntityType.model_validate({"fields": FIELDS}), [MOTHER | {"born": born.isoformat()}]
    redactor = Redactor(spec, records, [], MONTHS, Likeness(spec, records, lambda _: True))
    assert redactor.cleared(f"b. {born:{spelling}}; seen 2/3/1888") == "b. (erased); seen 2/3/1888"


@pytest.mark.slow
def test_ids_dates_and_locked_values_leave_notes_and_the_ledger_on_both_databases(master):
    people = master["person"]
    euid = people.put("clinic", "C0004711", MOTHER).euid
    assert people.put("lab", "12", MOTHER).euid == euid
    people.do("lock", euid=euid, group="given", values={"given": "Peggy", "family": "Zwirnbaum"})
    people.do("lock", euid=euid, group="email", values={"email": "pz@example.org"})
    people.do("unlock", euid=euid, group="email")
    others = {
        "son": {"given": "Anders", "family": "Brandvold", "born": "1980-02-03"},
        "twin": {"given": "Ragna", "family": "Holt", "born": "1951-06-01"},
        "stranger": {"given": "Li", "family": "Okonkwo", "born": "1975-09-09"},
    }
    notes = [
        ("son", "His mother is c0004711", "His mother is (erased)"),
        ("son", "Mother born 6/1/1951", "Mother born (erased)"),
        ("son", "Brandvold, Ódile: 12, on 12/12/2020", "Brandvold, (erased): (erased), on 12/12/2020"),
        ("twin", "Born 1 June 1951, like C0004711", "Born 1 June 1951, like (erased)"),
        ("stranger", "Odile at the desk saw 12 forms", "Odile at the desk saw 12 forms"),
        ("stranger", "Not lab/12, nor 536 \N{EN DASH} 22 \N{EN DASH} 8174", "Not (erased), nor (erased)"),
        ("stranger", "Ask Peggy Zwirnbaum", "Ask (erased) (erased)"),
        ("stranger", "Write to PZ@example.org", "Write to (erased)"),
    ]  # fmt: skip
    written = [
        people.put("clinic", name, others[name] | {"email": f"{name}{number}@example.org"}, reason=note)
        for number, (name, note, _) in enumerate(notes)
    ]
    place_hold(master.hub, people.caller, written[0].euid, "Estate of C0004711")

    receipt = people.erase(euid, reason="Request 7 of Peggy, C0004711, born 6/1/1951, pz@example.org")

    assert receipt.reason == "Request 7 of (erased), (erased), born (erased), (erased)"
    assert [people.transaction(change.transaction_id).reason for change in written] == [left for *_, left in notes]
    ledger = "".join(file.read_text() for file in (master.hub.folder / "access").glob("*.jsonl"))
    assert ("Estate of (erased)" in ledger, "C0004711" in ledger) == (True, False)
    assert bool(receipt.rewritten_at) == master.hub.database_url.startswith("sqlite")


@pytest.mark.slow
@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_housekeeping_rewrites_postgresqls_files_and_the_receipt_says_when(master):
    people, hub = master["person"], master.hub
    euid = people.put("clinic", "C0004711", MOTHER, reason="Her SSN is 536-22-8174").euid
    people.put("clinic", "2", {"given": "Li", "family": "Okonkwo", "born": "1975-09-09"})

    def files_that_hold_it():
        with psycopg.connect(hub.database_url, autocommit=True) as connection:
            connection.execute("CHECKPOINT")
            folder = "'base/' || (SELECT oid FROM pg_database WHERE datname = current_database()) || '/'"
            holds = f"position('536-22-8174' IN pg_read_binary_file({folder} || name, 0, 1 << 28, true)) > 0"
            return connection.execute(f"SELECT count(*) FROM pg_ls_dir({folder}) name WHERE {holds}").fetchone()[0]

    with psycopg.connect(hub.database_url) as older:
        older.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        receipt = people.erase(euid)
        assert "from before the erasure is still open" in tidy(hub).notes[0]
    assert find_receipt(hub, euid) == receipt
    assert files_that_hold_it()
    assert "until housekeeping has rewritten them" in receipt.remaining[0].where

    assert "were rewritten" in tidy(hub).notes[0]
    receipt = find_receipt(hub, euid)
    assert (files_that_hold_it(), receipt.rewritten_at > receipt.finished_at) == (0, True)
    assert [place.where for place in receipt.remaining] == ["PostgreSQL's write-ahead log, replicas and own backups"]
    assert (tidy(hub).notes, people.search("Okonkwo").total) == ([], 1)
