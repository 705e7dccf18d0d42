"""The child list in which the index keeps a person's former details."""

from mdm.model.entity_type import EntityType
from mdm.model.fields import ChildList, Field

_KINDS = ("person_name", "address", "phone", "email", "identifier")
_NAME = "former"


def keeping_former(spec: EntityType) -> EntityType:
    """With a list that has room for each of its own names, addresses, phones, e-mail addresses and identifiers."""
    fields: dict[str, Field] = {}
    for attribute in sorted(spec.attributes, key=lambda attribute: attribute.kind != "person_name"):
        if attribute.kind not in _KINDS or attribute.kind not in (attribute.name, "identifier"):
            continue
        for origin in attribute.origins:
            for kind, name in origin.fields.items():
                field = spec.all_fields[f"{origin.child}.{name}" if origin.child else name]
                label = attribute.name.replace(".", "_") if kind == "identifier" else kind
                shared = attribute.name if kind == "identifier" and attribute.name != field.issuer else None
                if kind != "title":
                    fields.setdefault(label, field.model_copy(update={"group": None, "attribute": shared}))
    if not fields or _NAME in spec.fields or _NAME in spec.children:
        return spec
    return spec.model_copy(update={"children": spec.children | {_NAME: ChildList(fields=fields, former=True)}})
