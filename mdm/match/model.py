"""The frozen model: everything that was configured, counted or learnt, as plain JSON."""

from typing import Any, Literal

from pydantic import BaseModel, Field, model_validator

from mdm.match.frequencies import FrequencyTable
from mdm.model.formats import MODEL
from mdm.model.matching import Matching, OrganizationIs
from mdm.standardize import Conventions


class LevelOdds(BaseModel):
    """One comparison's m and u, for each of its levels."""

    levels: list[str]
    m: list[float]
    u: list[float]
    forbids: bool = False
    """Whether a conflict here keeps two records apart."""
    informative: bool = True
    """False for a column that matches agree on no more than strangers do. It weighs nothing."""


class Leaning(BaseModel):
    """A rival's chance of a level is one entity's times 2 ** (offset - slope * closeness)."""

    slope: float
    offset: float
    bits: dict[str, float] = {}
    """By level, the exponent itself, where that was learnt level by level."""


class RivalOdds(BaseModel):
    ratio: float
    """Pairs of this sort, per pair of records of one entity."""
    leanings: dict[str, Leaning] = {}
    shares: dict[str, float] = {}
    """Per comparison, how often the two have the value in common as one entity would."""


class Overlap(BaseModel):
    """Two pieces of evidence that are largely one fact. A share of the lesser is not counted."""

    first: list[str]
    second: list[str]
    share: float


class SystemPair(BaseModel):
    """How the pairs of records of two systems, or within one, differ from all pairs. Both figures are bits."""

    systems: tuple[str, str]
    affinity: float
    """How much likelier such a pair is to be one entity."""
    rivalry: float
    """How much commoner rivals are, per duplicate."""


class KeyPlan(BaseModel):
    parts: list[str]
    split_by: list[str] = []
    max_block: int
    empty: Literal["skip", "group"] = "skip"
    oversized: list[str] = []
    """Per round of splitting, the digests of the blocks that were too large."""

    @property
    def name(self) -> str:
        return " + ".join(self.parts)


class Organizations(BaseModel):
    """What the data showed of its organizations."""

    are: OrganizationIs = "site"
    move: bool = False
    """Many are seen at a second address with their name and a contact unchanged, and namesakes are few beside them."""
    loosely_named: list[str] = []
    """The systems in which one place often goes by a longer and a shorter name, so that a word more is no sister."""


class MatchModel(BaseModel):
    format: int = MODEL.current
    settings: Matching
    conventions: Conventions
    records: int = 0
    duplicate_free: bool = False
    """Whether any system is."""
    frequencies: dict[str, FrequencyTable] = {}
    generic: dict[str, str] = {}
    """Per attribute, the digests of values that so many entities hold that they count as missing."""
    later_generic: dict[str, str] = Field({}, exclude=True)
    """The same for those that became generic after it was frozen. They are no evidence, but stay in keys."""
    keys: list[KeyPlan] = []
    odds: dict[str, LevelOdds] = {}
    prior: float = 0
    """The weight of a random pair, before any evidence."""
    scarcity: float = 0
    """The part of the prior that is due to few records of duplicate-free systems being left without a partner."""
    calibration: float = 0
    """The bits by which labelled pairs showed all weights to be too low."""
    labels_digest: str | None = None
    """Of the file of labelled pairs that trained it."""
    rivals: dict[str, RivalOdds] = {}
    system_pairs: list[SystemPair] = []
    unreliable: dict[str, list[str]] = {}
    """By role, the systems in which that value is often wholly wrong, and relatives are too few to be the cause."""
    fallback: str | None = None
    """Why what training learnt was put aside for the priors, if it was."""
    organizations: Organizations | None = None
    overlaps: list[Overlap] = []
    least_evidence: float = 0
    """The bits of evidence that an automatic link needs, however favourable the prior."""
    outdated: bool = False
    """Whether a matcher that has since been replaced trained it."""
    iterations: int = 0
    converged: bool = False

    @property
    def is_frozen(self) -> bool:
        """Values are counted before the odds are learnt, and never again."""
        return bool(self.odds)

    @property
    def organization_is(self) -> OrganizationIs:
        if self.settings.organization_is != "auto":
            return self.settings.organization_is
        return self.organizations.are if self.organizations else "site"

    @model_validator(mode="before")
    @classmethod
    def _in_the_present_format(cls, document: Any) -> Any:
        # One that is being made names no format, and is of the present one.
        return MODEL.upgraded(document) if isinstance(document, dict) and "format" in document else document
