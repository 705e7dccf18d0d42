"""The ways in, each throttled or vouched for, and audited."""

from contextlib import suppress

from mdm.model.access import Caller
from mdm.services.access.accounts import AccountError
from mdm.services.access.guard import Access
from mdm.services.access.openid import Identity, SignOnError
from mdm.services.hub import Hub


def check_password(access: Access, name: str, password: str, address: str) -> str:
    """Gives the account's name."""
    name = name.strip().lower()
    access.throttle.attempt(name, address)
    if not access.accounts.password_matches(name, password):
        actor = "unknown"  # What was typed may be a password.
        with suppress(AccountError):
            actor = access.accounts.user(name).name
        access.audit(_visitor(actor, address), "sign_in_failed", what="password")
        raise AccountError("The user name or the password is wrong.")
    access.throttle.forgive(name, address)
    return name


def admit(access: Access, identity: Identity, address: str) -> str:
    user = access.accounts.admit(*identity)
    if user is None or user.disabled or not user.roles:
        access.audit(_visitor(user.name if user else identity.name, address), "sign_in_failed", what="single sign-on")
        why = "Your account here is disabled" if user and user.disabled else "None of your groups has a role here"
        raise SignOnError(f"{why}. Ask an administrator of this hub.")
    return user.name


def open_session(access: Access, name: str, address: str, means: str) -> str:
    """Gives its cookie."""
    roles = ", ".join(access.accounts.user(name).roles)
    access.audit(_visitor(name, address), "sign_in", what=f"{means}, as {roles}")
    return access.accounts.start_session(name)


def unlock(access: Access, caller: Caller, name: str) -> None:
    """`name` is a user's, or a network address."""
    name = name.strip().lower()
    if name not in access.accounts.lock_outs():
        raise AccountError(f"'{name}' is not locked out.")
    access.throttle.unlock(name)
    is_user = any(user.name == name for user in access.accounts.users())
    access.audit(caller, "change_user", what=f"{name if is_user else 'an address'} unlocked")


def _visitor(name: str, address: str) -> Caller:
    return Caller(name, "", via="pages", address=address)


def link_address(access: Access, served_at: str, code: str) -> str:
    return f"{(access.settings.url or served_at).rstrip('/')}/welcome?code={code}"


def welcome(hub: Hub, served_at: str) -> list[str]:
    """What a server says on starting, until the hub has an administrator."""
    with Access(hub) as access:
        if not (code := access.accounts.first_link()):
            return []
        link = link_address(access, served_at, code)
    return ["To make the first administrator, open this link. It works once, within a day:", f"  {link}"]
