"""Resources as JSON and XML."""

import re
from collections.abc import Mapping
from typing import Any

from fastapi import Request, Response
from lxml import etree
from pydantic_core import to_json

from mdm.connectors.patients.errors import FhirError
from mdm.connectors.patients.resources import Json

BASE = "/fhir"
JSON, XML = "application/fhir+json", "application/fhir+xml"

# In order of preference. A generic type is answered in kind.
_ANSWERED_AS = {
    **dict.fromkeys((JSON, "json", "application/json+fhir"), JSON),
    **{media_type: media_type for media_type in ("application/json", "text/json")},
    **dict.fromkeys((XML, "xml", "application/xml+fhir"), XML),
    **{media_type: media_type for media_type in ("application/xml", "text/xml")},
    **dict.fromkeys(("application/*", "*/*"), JSON),
}
_NAMESPACE = "http://hl7.org/fhir"
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def is_fhir(path: str) -> bool:
    return path == BASE or path.startswith(f"{BASE}/")


def parameter(request: Request, name: str) -> str | None:
    """A search's form can hold these as well as its URL."""
    return getattr(request.state, "form", {}).get(name) or request.query_params.get(name)


def media_type(request: Request) -> str | None:
    """None if the caller takes neither format, or only in another release of FHIR."""
    # The + of a type comes as a space from a client that does not escape it.
    wanted = (parameter(request, "_format") or "").replace("fhir ", "fhir+") or request.headers.get("accept") or "*/*"
    offers = []
    for offer in wanted.lower().replace(" ", "").replace('"', "").split(","):
        name, *settings = offer.split(";")
        quality = float(found[1]) if (found := re.search(r";q=([01](?:\.\d+)?)", offer)) else 1.0
        other_release = any(re.match(r"fhirversion=(?!4\.0)", setting) for setting in settings)
        if quality and name in _ANSWERED_AS and not other_release:
            offers.append((quality, -list(_ANSWERED_AS).index(name), _ANSWERED_AS[name]))
    return max(offers)[2] if offers else None


def respond(request: Request, resource: Json, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    pretty, kind = parameter(request, "_pretty") == "true", f"{media_type(request) or JSON}; charset=utf-8"
    if "json" in kind:
        return Response(to_json(resource, indent=2 if pretty else None), status, headers, kind)
    root = etree.Element(f"{{{_NAMESPACE}}}{resource['resourceType']}", nsmap={None: _NAMESPACE})
    _write(root, resource)
    return Response(etree.tostring(root, encoding="utf-8", pretty_print=pretty), status, headers, kind)


def _write(parent: etree._Element, members: Json) -> None:
    for name, value in members.items():
        if name == "url" and parent.tag == f"{{{_NAMESPACE}}}extension":
            parent.set(name, value)
            continue
        for item in () if name == "resourceType" else value if isinstance(value, list) else [value]:
            child = etree.SubElement(parent, f"{{{_NAMESPACE}}}{name}")
            if not isinstance(item, dict):
                child.set("value", _NOT_XML.sub(" ", item) if isinstance(item, str) else to_json(item).decode())
            elif "resourceType" in item:
                _write(etree.SubElement(child, f"{{{_NAMESPACE}}}{item['resourceType']}"), item)
            else:
                _write(child, item)


def from_xml(body: bytes, deepest: int) -> Any:
    """As JSON would have it, except that all values are text and a list of one is its item."""
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True)
    try:
        root = etree.fromstring(body, parser)
    except etree.XMLSyntaxError as error:
        raise FhirError(400, "structure", f"The body is not XML, at line {error.lineno}.") from None
    if root.getroottree().docinfo.doctype or etree.QName(root).namespace != _NAMESPACE:
        raise FhirError(400, "structure", f"FHIR's XML has the namespace {_NAMESPACE}, and no DOCTYPE.")
    return _read(root, deepest)


def _read(node: etree._Element, levels: int) -> Any:
    if levels < 0:
        raise FhirError(400, "too-costly", "The body is nested too deep.")
    if (value := node.get("value")) is not None:
        return value
    found: dict[str, list[Any]] = {"url": [node.get("url")]}
    for child in node.iterchildren(f"{{{_NAMESPACE}}}*"):
        if (name := etree.QName(child).localname)[0].isupper():
            return _read(child, levels - 1)
        if name != "extension" or etree.QName(node).localname[0].isupper():
            found.setdefault(name, []).append(_read(child, levels - 1))
    members = {name: value[0] if len(value) == 1 else value for name, value in found.items() if value != [None]}
    name = etree.QName(node).localname
    return members | {"resourceType": name} if name[0].isupper() else members or None
