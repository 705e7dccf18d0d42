"""Sister companies, branches, neighbours and namesakes."""

from mdm.match.arrays import Bools
from mdm.match.bars import Bar
from mdm.match.business.vocabulary import listed
from mdm.match.levels import Role
from mdm.match.model import MatchModel
from mdm.match.priors import priors
from mdm.match.safeguards.base import Holds, Pairs

_CONTACTS: tuple[Role, ...] = ("identifier", "phone", "email", "website")
_WAYS_TO_REACH: tuple[Role, ...] = ("street", "place", "phone", "email", "website")
_BRANCHES = priors("business_names")["branches"]
_ACCOUNTS, _OF_A_GROUP = listed("accounts"), listed("accounts") | listed("group_numbers")
_DISTINCTIVE = ("same", "a former name")
EQUAL = (*_DISTINCTIVE, "same common words")


def apart(pairs: Pairs) -> Bools:
    """At two addresses."""
    return pairs.within("street", 0, 0.4) | (pairs.differ("place") & ~pairs.within("street", 0.5))


def share_a_contact(pairs: Pairs) -> Bools:
    return pairs.any_within(_CONTACTS, 0.5)


def are_namesakes(pairs: Pairs, model: MatchModel) -> Bools | bool:
    """Equal names with nothing against them, or a company's uncommon name at two addresses."""
    if not _applies(pairs, model):
        return False
    opposed = pairs.any_within(("street", *_CONTACTS), 0, 0.4) | pairs.differ("place")
    found: Bools = pairs.at("business_words", *EQUAL) & ~opposed
    if model.organization_is == "company":
        found |= pairs.at("business_words", *_DISTINCTIVE) & ~pairs.differ("identifier")
    return found & ~pairs.differ("legal_form")


def hold_related_organizations(pairs: Pairs, model: MatchModel) -> Holds:
    if not _applies(pairs, model):
        return
    # In a list of both people and firms, a person's business name is that of an employer.
    firms = ~pairs.within("birth_date", 0.5)
    unproven = firms & ~pairs.within("identifier", 1)
    nameless = ~pairs.within("business_words", 0) & ~pairs.within("given", 0)
    yield Bar.THIN, (firms & _only_names_agree(pairs, model)) | (nameless & unproven)
    yield Bar.BRANCHES, _may_be_branches(pairs, model) & unproven
    yield Bar.NEIGHBOURS, firms & pairs.differ("business_words") & ~pairs.agree_besides("identifier", _ACCOUNTS)
    akin = pairs.within("business_words", 0.05, 0.45) | pairs.differ("legal_form")
    yield Bar.SISTERS, firms & akin & ~pairs.agree_besides("identifier", _OF_A_GROUP)
    # A numbered series may have one tax number.
    yield Bar.SISTERS, firms & pairs.at("business_words", "another number")
    # Neighbours share a street and often a word of their names, but no door and no phone.
    shared = pairs.within("street", 0.8) | share_a_contact(pairs) | ~firms
    yield Bar.NEIGHBOURS, pairs.within("business_name", 0, 0.55) & pairs.differ("phone") & ~shared


def _applies(pairs: Pairs, model: MatchModel) -> bool:
    roles = pairs.index.roles
    # Beside a title and no way to reach it, a business name is that of a thing's maker.
    of_a_maker = "title" in roles and roles.isdisjoint(_WAYS_TO_REACH)
    return "business_words" in roles and not of_a_maker and model.settings.weighs_rivals


def _companies_move(model: MatchModel) -> bool:
    return model.organization_is == "company" and model.organizations is not None and model.organizations.move


def _only_names_agree(pairs: Pairs, model: MatchModel) -> Bools:
    """Unrelated firms share a name, however rare it is in this data."""
    elsewhere = apart(pairs)
    equal = pairs.at("business_words", *EQUAL)
    # Accounts and units of one name are often numbered a digit apart, so only a firm's number may be mistyped.
    numbered = pairs.within("identifier", 1) | (pairs.within("identifier", 0.5) & pairs.within("legal_form", 0.5))
    borne_out = numbered | pairs.any_within(("phone", "email", "website"), 0.5) | pairs.within("street", 0.45)
    borne_out |= equal & pairs.within("place", 0.5) & ~elsewhere
    if pairs.index.roles.isdisjoint(_WAYS_TO_REACH):
        borne_out |= equal & pairs.within("other", 1)
    if _companies_move(model):
        # A register gives a name once, and firms under other registers seldom hit on an uncommon one.
        is_unique = pairs.at("business_words", *_DISTINCTIVE) | (equal & pairs.within("place", 0.4))
        borne_out |= elsewhere & is_unique & pairs.within("legal_form", 1)
    return pairs.within("business_words", 0) & ~borne_out


def _may_be_branches(pairs: Pairs, model: MatchModel) -> Bools:
    if model.organization_is == "site":
        # Where the data shows no branches, one phone in one district is one site with a mistaken street.
        branches = model.rivals.get("branches")
        are_rare = branches is not None and branches.ratio <= _BRANCHES["evident_from"]
        return pairs.within("street", 0, 0.4) & ~(pairs.within("phone", 1) & ~pairs.differ("place") & are_rare)
    # Unless somebody has said that branches are one, the names must be a company's, in data where companies move.
    moved = pairs.within("legal_form", 0.5) & _companies_move(model)
    return apart(pairs) & ~moved & (model.settings.organization_is == "auto")
