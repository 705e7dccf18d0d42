"""Files for the browser to save."""

from collections.abc import Iterable, Sequence
from urllib.parse import quote

from fastapi.responses import StreamingResponse

from mdm.admin.reporting.sheets import as_csv


def csv_file(name: str, headings: Sequence[str], rows: Iterable[Iterable[object]]) -> StreamingResponse:
    headers = {"content-disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}.csv"}
    return StreamingResponse(as_csv(headings, rows), media_type="text/csv", headers=headers)
