"""Every safeguard. Each looks at the roles of the comparisons to see whether it applies."""

from mdm.match.safeguards.base import Safeguard
from mdm.match.safeguards.organizations import hold_related_organizations
from mdm.match.safeguards.people import hold_relatives
from mdm.match.safeguards.things import hold_variants

SAFEGUARDS: tuple[Safeguard, ...] = (hold_relatives, hold_related_organizations, hold_variants)
