"""Format versions of the documents that outlive a release. The database's are its migrations.

`mdm.yaml` has its version in `version`. A model, a backup's manifest and each line of the ledger have it in `format`.
An older document is converted as it is read, and its file is not changed.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from mdm.model.errors import MdmError
from mdm.model.match_model_upgrades import name_the_levels

Document = dict[str, Any]


class FormatError(MdmError):
    """This release cannot read it."""


@dataclass
class Format:
    subject: str
    member: str = "format"
    steps: Sequence[Callable[[Document], Document]] = ()
    """The first takes a document from format 1 to 2, and so on. Adding one raises the version."""

    @property
    def current(self) -> int:
        return len(self.steps) + 1

    def upgraded(self, document: Any) -> Any:
        """A document that names no version has the first."""
        if not isinstance(document, dict):
            return document
        named = str(document.get(self.member, 1))
        if not (named.isascii() and named.isdigit() and len(named) < 10 and int(named)):
            raise FormatError(f"{self.subject} needs a whole number from 1 to {self.current} as its {self.member}.")
        if int(named) > self.current:
            raise FormatError(
                f"{self.subject} has {self.member} {named}, which a newer release wrote; this one reads up to "
                f"{self.current}. Upgrade this installation."
            )
        for step in self.steps[int(named) - 1 :]:
            document = step(document)
        return document | {self.member: self.current}


CONFIGURATION = Format("mdm.yaml", "version")
MODEL = Format("The match model", steps=(name_the_levels,))
SAVED_MODEL = Format("The saved model")
BACKUP = Format("The backup")
LEDGER = Format("The ledger in access/")
