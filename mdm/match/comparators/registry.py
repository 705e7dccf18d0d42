"""Comparators by name, and the one that each kind of attribute gets.

The first 400 characters of a text are compared, 128 of a business name, website or string, and 64 of anything else.
"""

from collections.abc import Mapping

from mdm.match.comparators.address import AddressComparator
from mdm.match.comparators.base import Comparator
from mdm.match.comparators.birth import AgeComparator, BirthOrderComparator, MultipleBirthComparator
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
from mdm.model.attributes import AGE, Attribute, Kind
from mdm.model.errors import ConfigError
from mdm.model.matching import AttributeMatching
from mdm.model.mistakes import Mistake, choices

_BY_KIND: Mapping[Kind, type[Comparator]] = {
    # `.given`, `.middle`, `.family` and `.generation`. `similar` is a Jaro-Winkler similarity.
    "person_name": PersonNameComparator,
    # As a text, and also `.words` and `.legal_form`. A name that describes somebody else, such as an employer, is
    # compared only as a text.
    "business_name": BusinessNameComparator,
    "address": AddressComparator,  # `.place` and `.street`.
    "coordinates": CoordinatesComparator,  # Same, close or similar, within so many metres.
    "phone": PhoneComparator,  # Same, typo or different.
    "email": EmailComparator,  # Same, typo or different, or `another number` if only one or two digits differ.
    "website": WebsiteComparator,  # Same, typo or different.
    # The same. A typo in the last three characters is `next number`, as twins have.
    "identifier": IdentifierComparator,
    "sex": SexComparator,  # Same or different.
    "birth_date": DateComparator,  # Same, day and month swapped, typo, close or partial.
    "birth_order": BirthOrderComparator,  # Tells twins apart.
    "multiple_birth": MultipleBirthComparator,  # Is a sign of twins.
    "date": DateComparator,  # As a birth date.
    # Same, close, similar, different, or far apart from twice as much. Limits are shares, unless `scale` is `absolute`.
    # As a share, zero against another number counts as missing. The attribute `age_in_years` is a person's age instead.
    "number": NumberComparator,
    "code": ExactComparator,  # Same or different.
    # Same, close or similar. `measure` may also be `jaro_winkler`, `token_sort` or `token_set`.
    "string": StringComparator,
    # The TF-IDF cosine of character n-grams, in tenths. `shortest` and `longest` are their sizes, where 0 means 3, or 4
    # in long texts. A short text also has `.numbers` for model numbers and `.words`. A title has `.coverage` too:
    # `all`, `nearly all`, `most`, `half` or `little` of it is in the other record.
    "text": TextComparator,
    "reference": ReferenceComparator,  # Same or different, for two ids of one system or identifier.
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
    if name is None and (attribute.kind, attribute.name) == ("number", AGE):
        return AgeComparator(attribute, values, frequencies, parameters)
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
