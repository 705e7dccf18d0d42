"""The names of the exports. The command line reads them before it loads anything heavy."""

from typing import Literal, get_args

IndexTable = Literal["xref", "golden", "records", "matches", "duplicates", "suspects", "rejects", "labels", "groups"]
DatedLinks = Literal["relationships", "hierarchy", "unresolved", "conflicts"]
"""Those that can be read as of a time."""
LinkTable = Literal[DatedLinks, "related"]
Export = Literal[IndexTable, "flat", LinkTable, "updates"]

INDEX_TABLES, DATED_LINKS, LINK_TABLES = map(get_args, (IndexTable, DatedLinks, LinkTable))
