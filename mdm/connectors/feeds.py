"""RSS and Atom feeds."""

from pathlib import Path
from urllib.parse import urljoin

from mdm.connectors.xml_tree import Element, growing_tree, local_name

_ATOM = "{http://www.w3.org/2005/Atom}"


def entry_tag(root: Element) -> str | None:
    """The name of a feed's records. None for other XML."""
    if root.tag == f"{_ATOM}feed":
        return "entry"
    return (
        "item" if root.tag == "rss" or (local_name(root.tag) in ("rss", "RDF") and "rss" in str(root.nsmap)) else None
    )


def feed_envelope(path: Path) -> dict[str, str]:
    """What a feed says of itself: each link by its relation, as in RFC 5005, and each plain value by its name."""
    members: dict[str, str] = {}
    for root, finished in growing_tree(path):
        if not entry_tag(root):
            break
        for parent in (*root.iterfind("{*}channel"), root):
            for element in list(parent)[: None if finished else -1]:
                if element.tag == f"{_ATOM}link" and (target := element.get("href", "").strip()):
                    members[element.get("rel", "alternate")] = urljoin(element.base or "", target)
                elif not len(element) and len(members) < 1_000:
                    members[local_name(element.tag)] = (element.text or "").strip()
                parent.remove(element)
    return members
