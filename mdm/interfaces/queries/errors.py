"""Why a query gives no answer."""

from mdm.model.errors import MdmError


class QueryError(MdmError):
    """The statement is wrong, or is not allowed."""


class QueryDataError(QueryError):
    """A value made it fail. Only `quoting` may hold that value, and it is for whoever wrote the query."""

    def __init__(self, message: str, quoting: str) -> None:
        super().__init__(message)
        self.quoting = quoting


class QueryTooLargeError(QueryError):
    """Past the limit of rows or of memory."""


class QueryTimeoutError(QueryError):
    """Past the limit of time."""
