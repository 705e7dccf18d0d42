"""The `standardization` section of `mdm.yaml`."""

from mdm.model.settings import Settings


class Standardization(Settings):
    pass
