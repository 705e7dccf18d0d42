"""The `survivorship` section of `mdm.yaml`."""

from mdm.model.settings import Settings


class Survivorship(Settings):
    pass
