"""XML in which one repeated element is the record. RSS and Atom feeds are such files.

`records` names the element that is a record. By default it is the one that is repeated, or the items of an RSS or Atom
feed. Attributes are columns like elements, and namespaces are dropped. Entities expand within libxml2's limits, and no
other file or host is ever read.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Any

from mdm.connectors import xml_tree
from mdm.connectors.feeds import entry_tag
from mdm.connectors.options import listed, take
from mdm.connectors.records import LONGEST_RECORD, Records, table_of, too_deep, too_long
from mdm.connectors.table import Table
from mdm.connectors.xml_tree import Element, growing_tree, local_name
from mdm.model.errors import InputError
from mdm.model.mistakes import choices
from mdm.model.nesting import DEEPEST, OWN_TEXT, TooDeepError

_GENERIC = {"field", "column", "col", "property", "attribute"}
_ABOUT_THE_MARKUP = ("{http://www.w3.org/2001/XMLSchema-instance}", "{http://www.w3.org/XML/1998/namespace}")


def read(path: Path, options: Mapping[str, str]) -> Table:
    named, lists = take(path, "xml", options, "records", "lists")
    root, _ = next(growing_tree(path))
    if root.tag == "{urn:schemas-microsoft-com:office:spreadsheet}Workbook":
        raise InputError(f"{path} is an Excel 2003 XML workbook. Save it as .xlsx.")
    feed = entry_tag(root)
    tags = listed(named) or [feed or _record_tag(root)]
    passed: dict[str, None] = {}
    table = table_of(path, lambda: _records(path, set(tags), passed, bool(feed)), listed(lists), [])
    if passed and named and not table.columns and not feed:
        raise InputError(f"{path} has no element '{named}' for the option 'records'. {choices(tags[0], passed)}")
    if passed and not (named or feed):
        others = ", ".join(f"<{name}>" for name in list(passed)[:5])
        table.notes.append(f"{path.name}: each <{tags[0]}> is a record; {others} was skipped.")
    table.options["records"] = ", ".join(tags)
    return table


def _record_tag(root: Element) -> str:
    """Follows the bulk of the document down, until it reaches elements that hold values of their own."""
    level = [root]
    while True:
        groups, sizes = defaultdict[str, list[Element]](list), defaultdict[str, int](int)
        values = {name for element in level for name in element.attrib if element is not root}
        for child in (child for element in level[:200] for child in element):
            if len(child) or (len(child.attrib) > 1 and not child.text and local_name(child.tag) not in _GENERIC):
                groups[name := local_name(child.tag)].append(child)
                sizes[name] += sum(1 + len(inner.attrib) for inner in child.iter())
            else:
                values.add(child.get("name") or str(child.tag))
        if not groups:
            return local_name(level[0].tag)
        largest = max(sizes, key=sizes.__getitem__)
        if len(level) > 1:
            is_record = len(values) > 1 or sizes[largest] < 0.8 * sum(sizes.values())
        else:
            is_record = level[0] is not root and len(values) > 1 and sizes[largest] < 5 * len(values)
        if is_record:
            return local_name(level[0].tag)
        level = groups[largest]


def _records(path: Path, tags: set[str], passed: dict[str, None], is_feed: bool) -> Iterator[Records]:
    number, idle = 1, 0
    for root, finished in growing_tree(path):
        found: list[dict[str, Any]] = []
        try:
            in_record = _harvest(root, finished, tags, found, passed)
        except TooDeepError:
            raise too_deep(path) from None
        idle = idle + xml_tree.PIECE if in_record and not found else 0
        if idle > LONGEST_RECORD:
            raise too_long(path, number)
        for record in found if is_feed else ():
            with suppress(KeyError, ValueError, TypeError, AttributeError, OverflowError):
                record["pubDate"] = parsedate_to_datetime(record["pubDate"]).isoformat()
        yield Records(range(number, number + len(found)), found, [])
        number += len(found)


def _harvest(
    element: Element, finished: bool, tags: set[str], found: list[dict[str, Any]], passed: dict[str, None]
) -> bool:
    """Takes the finished records out of the tree. Says whether the parser has stopped inside one."""
    if (name := local_name(element.tag)) in tags:
        if finished and (value := _value(element, 1)):
            found.append(value if type(value) is dict else {name: value})
        return not finished
    before, children = len(found), list(element)
    unfinished = children.pop() if children and not finished else None
    for child in children:
        _harvest(child, True, tags, found, passed)
    is_list = bool(children) or bool(element.attrib and element.getparent() is not None)
    if finished and is_list and len(found) == before and len(passed) < 100:
        passed[name] = None
    count = len(children)
    del children  # lxml frees an element at once only if nothing refers to it.
    if not finished:
        del element[:count]
    return unfinished is not None and _harvest(unfinished, False, tags, found, passed)


def _value(element: Element, depth: int) -> dict[str, Any] | str | None:
    if depth > DEEPEST:
        raise TooDeepError
    members: dict[str, Any] = {
        local_name(name): text for name, text in element.items() if not name.startswith(_ABOUT_THE_MARKUP)
    }
    text = element.text
    if text and len(element) and not text.isspace():
        text = "".join(element.itertext())  # Text with markup in it.
    else:
        for child in element:
            name = local_name(child.tag)
            if not len(child) and not child.keys():
                value: Any = child.text
            else:
                if name in _GENERIC:
                    name = child.attrib.pop("name", name)
                value = _value(child, depth + 1)
            if name not in members:
                members[name] = value
            elif type(members[name]) is list:
                members[name].append(value)
            else:
                members[name] = [members[name], value]
    if not members:
        return text
    if text and not text.isspace():
        members[OWN_TEXT] = text
    return members
