"""How stewards work."""

from mdm.model.settings import Settings


class Stewardship(Settings):
    second_approver: bool = False
    """Whether a decision that joins or parts records waits until a second person approves it."""
