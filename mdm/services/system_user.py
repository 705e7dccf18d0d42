"""Who runs this process, as the actor of what it does."""

import getpass


def system_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container may run under a number that has no name.
        return "mdm"
