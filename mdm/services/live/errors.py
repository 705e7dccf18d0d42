"""Why the index refuses a command."""

from typing import ClassVar, Literal

from mdm.model.errors import MdmError

RefusalCode = Literal["not_found", "stale", "rejected", "vetoed", "conflict"]


class RefusedError(MdmError):
    """Nothing was changed, and sending the same again will not help."""

    code: ClassVar[RefusalCode]

    @property
    def reasons(self) -> list[str]:
        return [str(reason) for reason in self.args]

    def __str__(self) -> str:
        return "; ".join(self.reasons)


class NotFoundError(RefusedError):
    """There is no such entity type, system, record, entity or review."""

    code = "not_found"


class StaleError(RefusedError):
    """The decision was made on a view that has changed since."""

    code = "stale"


class RejectedError(RefusedError):
    """The values fail the cleansing rules, or the command is malformed."""

    code = "rejected"


class VetoedError(RefusedError):
    """Raised by a plug-in to stop a transaction."""

    code = "vetoed"


class ConflictError(RefusedError):
    """The command makes no sense in the present state, such as splitting off all of an entity's records."""

    code = "conflict"


ERRORS: dict[RefusalCode, type[RefusedError]] = {
    error.code: error for error in (NotFoundError, StaleError, RejectedError, VetoedError, ConflictError)
}
