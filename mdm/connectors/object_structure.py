"""The `object.xml` that describes a flat file: an object, its child objects, and their fields in order."""

import re
from dataclasses import dataclass
from pathlib import Path

from lxml import etree

from mdm.connectors.xml_tree import Element, growing_tree, local_name
from mdm.model.errors import InputError

FILE_NAME = "object.xml"
_LARGEST = 1 << 22
_JAVA = {"yyyy": "%Y", "yy": "%y", "mmmm": "%B", "mmm": "%b", "mm": "%m", "m": "%m", "dd": "%d", "d": "%d"}
_JAVA_TIME = {"hh": "%H", "h": "%H", "mm": "%M", "ss": "%S", "sss": "%f", "a": "%p", "z": "%z"}


@dataclass(frozen=True)
class ObjectField:
    name: str
    type: str = "string"
    size: int = 255


@dataclass(frozen=True)
class ObjectStructure:
    name: str
    fields: list[ObjectField]
    children: dict[str, list[ObjectField]]
    date_format: str = "MM/dd/yyyy"

    @classmethod
    def read(cls, path: Path) -> "ObjectStructure":
        if not path.is_file() or path.stat().st_size > _LARGEST:
            raise InputError(
                f"{path} is missing or too large. A flat file needs its object.xml, or the option 'object'."
            )
        *_, (root, _) = growing_tree(path)
        nodes = {_text(node, "tag"): _fields(node) for node in root.iterfind("{*}nodes")}
        name = _text(root, "name") if _text(root, "name") in nodes else next(iter(nodes), "")
        related = [(child.text or "").strip() for child in root.iterfind("{*}relationships/{*}children")]
        children = related or [tag for tag in nodes if tag != name]
        if not nodes or not all(
            nodes.get(tag) and all(field.name for field in nodes[tag]) for tag in (name, *children)
        ):
            raise InputError(f"{path} is no object structure: each object needs <nodes>, with a <tag> and <fields>.")
        return cls(name, nodes[name], {tag: nodes[tag] for tag in children}, _text(root, "dateformat") or "MM/dd/yyyy")

    def to_xml(self) -> bytes:
        root = etree.Element("Configuration")
        _add(root, {"name": self.name, "dateformat": self.date_format})
        for tag, fields in {self.name: self.fields, **self.children}.items():
            _add(node := etree.SubElement(root, "nodes"), {"tag": tag})
            for field in fields:
                about = {"field-name": field.name, "field-type": field.type, "size": str(field.size)}
                flags = {"updateable": "true", "required": "false", "key-type": "false"}
                _add(etree.SubElement(node, "fields"), about | flags)
        _add(relationships := etree.SubElement(root, "relationships"), {"name": self.name})
        for child in self.children:
            _add(relationships, {"children": child})
        return etree.tostring(root, xml_declaration=True, encoding="UTF-8", pretty_print=True)


def is_object_structure(path: Path) -> bool:
    if path.suffix.lower() != ".xml" or not path.is_file() or path.stat().st_size > _LARGEST:
        return False
    root, _ = next(growing_tree(path))
    return local_name(root.tag) == "Configuration" and root.find("{*}nodes/{*}fields") is not None


def strptime_format(date_format: str, time_format: str = "") -> str:
    """From Java's patterns. The loader's own manual mixes their letter cases, so case is ignored."""

    def converted(pattern: str, letters: dict[str, str]) -> str:
        pieces = re.finditer(r"'([^']*)'|([a-zA-Z])\2*|.", pattern)
        return "".join(piece[1] or letters.get(piece[0].lower(), piece[0].replace("%", "%%")) for piece in pieces)

    time = converted(time_format.strip(), _JAVA_TIME)
    time = time.replace("%H", "%I") if "%p" in time else time
    return converted(date_format, _JAVA) + " " * time.startswith("%") + time


def _text(element: Element, name: str) -> str:
    return (element.findtext(f"{{*}}{name}") or "").strip()


def _fields(node: Element) -> list[ObjectField]:
    return [
        ObjectField(_text(field, "field-name"), _text(field, "field-type").lower())
        for field in node.iterfind("{*}fields")
    ]


def _add(parent: Element, children: dict[str, str]) -> None:
    for name, text in children.items():
        etree.SubElement(parent, name).text = text
