"""Failures that a user can mend."""


class MdmError(Exception):
    """Names the file, row or setting at fault and says what to do. The message holds no row values."""


class ConfigError(MdmError):
    """A mistake in `mdm.yaml` or in a command's options."""


class InputError(MdmError):
    """A source that cannot be read."""


class PassingError(MdmError):
    """A fault that may be gone on the next try, such as a dropped connection or a time-out."""
