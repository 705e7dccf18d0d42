"""Administration: users, roles, tokens, systems and the active rules."""

from typing import Annotated, Any

from fastapi import APIRouter, Form, Request, Response

from mdm.admin.reporting.active_rules import active_rules
from mdm.model.access import PARTNER, Permission, Role
from mdm.model.errors import ConfigError
from mdm.services.access.accounts import AccountError
from mdm.services.access.masks import hidden_fields, sensitive_fields
from mdm.services.access.signing_in import link_address, unlock
from mdm.services.access.tokens import create_token, list_tokens, revoke_token
from mdm.web.guard import needs
from mdm.web.parameters import (
    Several,
    Text,
)
from mdm.web.rendering import page, redirect
from mdm.web.site import ChosenType, CurrentSite
from mdm.web.viewer import Viewer

router = APIRouter(prefix="/admin")

Admin = Annotated[Viewer, needs(Permission.ADMINISTER)]


@router.get("")
def list_users(request: Request, viewer: Admin) -> Response:
    return _users_page(request, viewer)


@router.post("/users")
def add_user(request: Request, viewer: Admin, roles: Several, name: Text = "", label: Text = "") -> Response:
    try:
        user = viewer.access.accounts.create(name, roles, label=label)
    except AccountError as error:
        return _users_page(
            request, viewer, 422, problem=str(error), typed={"name": name, "label": label, "roles": roles}
        )
    viewer.access.audit(viewer.caller, "add_user", what=f"{user.name} as {', '.join(user.roles)}")
    return _with_link(request, viewer, user.name)


@router.post("/users/roles")
def set_roles(request: Request, viewer: Admin, roles: Several, name: Text = "") -> Response:
    return _change(request, viewer, name, f"as {', '.join(roles)}", roles=roles)


@router.post("/users/state")
def set_state(request: Request, viewer: Admin, disabled: Annotated[bool, Form()], name: Text = "") -> Response:
    return _change(request, viewer, name, "disabled" if disabled else "enabled", disabled=disabled)


@router.post("/users/link")
def new_link(request: Request, viewer: Admin, name: Text = "") -> Response:
    response = _with_link(request, viewer, name)
    viewer.access.audit(viewer.caller, "password_link", what=name)
    return response


@router.post("/users/unlock")
def unlock_user(request: Request, viewer: Admin, name: Text = "") -> Response:
    try:
        unlock(viewer.access, viewer.caller, name)
    except AccountError as error:
        return _users_page(request, viewer, 422, problem=str(error))
    return redirect("/admin", f"{name} may try again at once.")


@router.get("/roles")
def list_roles(request: Request, site: CurrentSite, viewer: Admin) -> Response:
    config = site.hub.config
    grants, several = config.access.grants, len(config.entity_types) > 1
    seen: dict[str, list[str]] = {role: [] for role in grants}
    masked: dict[str, list[str]] = {role: [] for role in grants}
    for role, grant in grants.items():
        for name, spec in config.entity_types.items():
            hidden, prefix = hidden_fields(config, name, [grant]), f"{name}:" * several
            seen[role] += sorted(prefix + field for field in sensitive_fields(spec) - hidden)
            masked[role] += sorted(prefix + field for field in hidden)
    values: dict[str, Any] = {"grants": grants, "seen": seen, "masked": masked, "oidc": config.access.oidc}
    return page(request, "admin/roles.html", permissions=list(Permission), **values)


@router.get("/tokens")
def show_tokens(request: Request, viewer: Admin) -> Response:
    return _tokens_page(request, viewer)


@router.post("/tokens")
def add_token(request: Request, viewer: Admin, name: Text = "", role: Text = "", system: Text = "") -> Response:
    try:
        secret = create_token(viewer.access.hub, name.strip(), role, [system] if system else [], by=viewer.caller)
    except ConfigError as error:
        return _tokens_page(
            request, viewer, 422, problem=str(error), typed={"name": name, "role": role, "system": system}
        )
    return redirect(
        "/admin/tokens", f"Copy the token of '{name.strip()}' now. It cannot be shown again.", secret=secret
    )


@router.post("/tokens/revoke")
def remove_token(viewer: Admin, name: Text = "") -> Response:
    revoke_token(viewer.access.hub, name, by=viewer.caller)
    return redirect("/admin/tokens", f"Revoked '{name}'.")


@router.get("/systems")
def list_systems(request: Request, site: CurrentSite, viewer: Admin) -> Response:
    censuses = site.keeper.censuses()
    counts = censuses[-1].counts.values() if censuses else ()
    config = site.hub.config
    records = {
        name: sum(count.systems[name].records for count in counts if name in count.systems) for name in config.systems
    }
    return page(request, "admin/systems.html", config=config, records=records if censuses else {})


@router.get("/rules")
def show_rules(request: Request, site: CurrentSite, viewer: Admin, entity_type: ChosenType) -> Response:
    return page(request, "admin/rules.html", entity_type=entity_type, rules=active_rules(site.master, entity_type))


def _change(request: Request, viewer: Viewer, name: str, what: str, **changes: Any) -> Response:
    try:
        user = viewer.access.accounts.change(name, **changes)
    except AccountError as error:
        return _users_page(request, viewer, 422, problem=str(error))
    viewer.access.audit(viewer.caller, "change_user", what=f"{user.name} {what}")
    return redirect("/admin" if user.name != viewer.name else "/account", f"Saved: {user.name} {what}.")


def _with_link(request: Request, viewer: Viewer, name: str) -> Response:
    """On the next page, since reloading the answer to the form would replace the link."""
    link = link_address(viewer.access, str(request.base_url), viewer.access.accounts.link(name))
    notice = f"Give this link to {name}. It sets their password, works once within a day, and cannot be shown again."
    return redirect("/admin", notice, secret=link)


def _users_page(request: Request, viewer: Viewer, status: int = 200, **values: Any) -> Response:
    usual = {"problem": "", "typed": {"name": "", "label": "", "roles": [Role.STEWARD]}}
    users, roles = viewer.access.accounts.users(), list(viewer.access.settings.grants)
    listed = {"users": users, "roles": roles, "lock_outs": viewer.access.accounts.lock_outs()}
    return page(request, "admin/users.html", status, **listed, **usual | values)


def _tokens_page(request: Request, viewer: Viewer, status: int = 200, **values: Any) -> Response:
    usual = {"problem": "", "typed": {"name": "", "role": Role.READER, "system": ""}}
    tokens, roles = list_tokens(viewer.access.hub), list(viewer.access.settings.grants)
    roles += [f"{PARTNER}{view}" for view in viewer.access.hub.config.views]
    return page(request, "admin/tokens.html", status, tokens=tokens, roles=roles, **usual | values)
