"""The `matching` section of `mdm.yaml`."""

from mdm.model.settings import Settings


class Matching(Settings):
    pass
