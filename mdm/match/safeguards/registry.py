"""Every safeguard. Each looks at the roles of the comparisons to see whether it applies."""

from mdm.match.safeguards.base import Safeguard
from mdm.match.safeguards.names import hold_other_names, hold_unproven_names
from mdm.match.safeguards.organizations import hold_related_organizations
from mdm.match.safeguards.people import hold_relatives
from mdm.match.safeguards.things import hold_nameless, hold_variants

SAFEGUARDS: tuple[Safeguard, ...] = (
    hold_unproven_names,
    hold_relatives,
    hold_other_names,
    hold_related_organizations,
    hold_variants,
    hold_nameless,
)
