"""The `stewardship` section of `mdm.yaml`. It governs what happens next, so it is not frozen with the model."""

from collections.abc import Collection

from mdm.model.mistakes import must_be_one_of
from mdm.model.settings import Settings


class Stewardship(Settings):
    decision_key: list[str] = []
    """The fields and child lists whose change frees a record from the judgements made about it. Such a record is also
    matched again. With none, judgements last."""
    auto_merge: bool = False
    """Whether a record that fits several entities merges them. If not, it joins the best and raises a review."""
    hold_overtyped: bool = True
    """Whether an update that looks like another entity typed over a record waits for a steward. The identifying values
    are the given name, family name, birth date, identifiers, business name and title, or any field of a type that has
    none of those. Where only one can be compared, one is enough. A steward's edit leaves the update waiting, and is
    refused if it would be held itself."""
    plugins: list[str] = []
    """Functions that may veto or amend each transaction, in turn."""
    euids: str | None = None
    """A file of `system`, `local_id` and `euid` from an older index, which the load keeps. An EUID takes up to 64
    letters, digits and `_.:-`. Rows that name no loaded record are passed over."""
    second_approver: bool = False
    """Whether a steward's decision to join or part records waits until a second person approves it."""

    def check(self, names: Collection[str]) -> None:
        for number, name in enumerate(self.decision_key):
            must_be_one_of(name, names, "field", "decision_key", number)
