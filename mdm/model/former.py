"""The child list in which the index keeps a person's former details."""

from mdm.model.entity_type import EntityType
from mdm.model.fields import ChildList

_KINDS = ("person_name", "address", "phone", "email", "identifier")
FORMER = "former"
MOST_FORMER = 20


def keeping_former(spec: EntityType) -> EntityType:
    """With a list that has room for each of its own names, addresses, phones, e-mail addresses and identifiers."""
    fields = dict(spec.children[FORMER].fields) if spec.former == FORMER else {}
    for attribute in sorted(spec.attributes, key=lambda attribute: attribute.kind != "person_name"):
        if attribute.kind not in _KINDS or attribute.kind not in (attribute.name, "identifier"):
            continue
        for origin in (origin for origin in attribute.origins if origin.child != FORMER):
            for kind, name in origin.fields.items():
                field = spec.all_fields[f"{origin.child}.{name}" if origin.child else name]
                label = attribute.name.replace(".", "_") if kind == "identifier" else kind
                shared = attribute.name if kind == "identifier" and attribute.name != field.issuer else None
                if kind != "title":
                    fields.setdefault(label, field.model_copy(update={"group": None, "attribute": shared}))
    if not fields or FORMER in spec.fields or (FORMER in spec.children and spec.former != FORMER):
        return spec
    return spec.model_copy(update={"children": spec.children | {FORMER: ChildList(fields=fields, former=True)}})
