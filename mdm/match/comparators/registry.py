"""Comparators by name, and the one that each kind of attribute gets."""

from collections.abc import Mapping

from mdm.match.comparators.address import AddressComparator
from mdm.match.comparators.base import Comparator
from mdm.match.comparators.birth import BirthOrderComparator, MultipleBirthComparator
from mdm.match.comparators.business_name import BusinessNameComparator
from mdm.match.comparators.date import DateComparator
from mdm.match.comparators.exact import ExactComparator, SexComparator
from mdm.match.comparators.number import CoordinatesComparator, NumberComparator
from mdm.match.comparators.person_name import PersonNameComparator
from mdm.match.comparators.reference import ReferenceComparator
from mdm.match.comparators.string import PluginComparator, StringComparator
from mdm.match.comparators.text import TextComparator
from mdm.match.comparators.token import EmailComparator, IdentifierComparator, PhoneComparator, WebsiteComparator
from mdm.match.frequencies import Frequencies
from mdm.match.values import Values
from mdm.model.attributes import Attribute, Kind
from mdm.model.errors import ConfigError
from mdm.model.matching import AttributeMatching
from mdm.model.mistakes import Mistake, choices

_BY_KIND: Mapping[Kind, type[Comparator]] = {
    "person_name": PersonNameComparator,
    "business_name": BusinessNameComparator,
    "address": AddressComparator,
    "coordinates": CoordinatesComparator,
    "phone": PhoneComparator,
    "email": EmailComparator,
    "website": WebsiteComparator,
    "identifier": IdentifierComparator,
    "sex": SexComparator,
    "birth_date": DateComparator,
    "birth_order": BirthOrderComparator,
    "multiple_birth": MultipleBirthComparator,
    "date": DateComparator,
    "number": NumberComparator,
    "code": ExactComparator,
    "string": StringComparator,
    "text": TextComparator,
    "reference": ReferenceComparator,
}
# These take any attribute as one piece of text.
_GENERAL: Mapping[str, type[Comparator]] = {
    "exact": ExactComparator,
    "string": StringComparator,
    "text": TextComparator,
    "identifier": IdentifierComparator,
}


def build_comparator(
    attribute: Attribute, values: Values, frequencies: Frequencies, settings: AttributeMatching
) -> Comparator:
    name, parameters = settings.comparator, settings.parameters
    if name is None or name == attribute.kind:
        return _BY_KIND[attribute.kind](attribute, values, frequencies, parameters)
    if name in _GENERAL:
        return _GENERAL[name](attribute, values.as_text(), frequencies, parameters)
    try:
        return PluginComparator(attribute, values.as_text(), frequencies, {**parameters, "function": name})
    except ConfigError as error:
        valid = choices(name, dict.fromkeys([attribute.kind, *_GENERAL]))
        problem = f"there is no comparator '{name}'. {valid} As a plug-in: {error}"
        raise Mistake(("attributes", attribute.name, "comparator"), problem) from None
