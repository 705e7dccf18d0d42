"""The `cleansing` section of `mdm.yaml`."""

from mdm.model.settings import Settings


class Cleansing(Settings):
    pass
