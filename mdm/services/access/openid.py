"""Single sign-on: OpenID Connect's authorization code flow, with PKCE."""

import base64
import ssl
from hashlib import sha256
from typing import Any, NamedTuple
from urllib.parse import quote_plus

import httpx
from joserfc import jwt
from joserfc.errors import JoseError
from joserfc.jwk import KeySet
from joserfc.jws import JWSRegistry

from mdm.model.access_settings import OpenId, protected_url
from mdm.model.errors import MdmError
from mdm.services.hub_key import HubKey, same

# None takes a shared secret, so a public key can never be passed off as one.
_ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512"]
_CLOCK_SKEW = 120
# A header's unknown members are to be ignored (RFC 7515, section 4), and it may hold a chain of certificates.
_SIGNATURES = JWSRegistry(algorithms=_ALGORITHMS, strict_check_header=False)
_SIGNATURES.max_header_length = 32_000


class SignOnError(MdmError):
    """The provider did not vouch for the user."""


class Identity(NamedTuple):
    subject: str
    name: str
    label: str
    roles: list[str]


class SignOn:
    """One attempt. Its state, nonce and verifier all follow from `secret`, which only the browser keeps."""

    def __init__(self, settings: OpenId, key: HubKey, secret: str, return_to: str) -> None:
        self._settings, self._return_to = settings, return_to
        self._state, self._nonce, self._verifier = (key.sign(name, secret) for name in ("state", "nonce", "verifier"))

    def start(self) -> str:
        """Where to send the browser."""
        challenge = base64.urlsafe_b64encode(sha256(self._verifier.encode()).digest()).decode().rstrip("=")
        query = {
            "response_type": "code",
            "client_id": self._settings.client_id,
            "redirect_uri": self._return_to,
            "scope": " ".join(dict.fromkeys(["openid", *self._settings.scopes])),
            "state": self._state,
            "nonce": self._nonce,
            "code_challenge": challenge,
            "code_challenge_method": "S256",
        }
        return str(httpx.URL(_endpoint(self._provider(), "authorization_endpoint")).copy_merge_params(query))

    def finish(self, code: str, state: str) -> Identity:
        if not same(state, self._state):
            raise SignOnError("This sign-in was not started here, or a later one has replaced it. Start again.")
        provider = self._provider()
        tokens = self._redeem(provider, code)
        claims = self._verified(provider, str(tokens.get("id_token")))
        groups = _claim(claims, self._settings.groups_claim)
        # In this flow a provider may keep every claim but the subject for UserInfo.
        is_named = claims.get("preferred_username") or claims.get("email")
        if (groups is None or not is_named) and "userinfo_endpoint" in provider:
            bearer = {"authorization": f"Bearer {tokens.get('access_token')}"}
            more = _ask("GET", _endpoint(provider, "userinfo_endpoint"), headers=bearer)
            if more.get("sub") == claims["sub"]:
                claims = more | claims
                groups = _claim(more, self._settings.groups_claim) if groups is None else groups
        if groups is None and _is_overage(claims, self._settings.groups_claim):
            raise SignOnError(
                "You are in too many groups for the provider to list them. Ask its administrator to send only the "
                "groups that are assigned to this application, or to use app roles."
            )
        groups = groups if isinstance(groups, list) else [groups]
        roles = {role: None for group, grant in self._settings.groups.items() if group in groups for role in grant}
        name = str(claims.get("preferred_username") or claims.get("email") or claims["sub"])
        return Identity(f"{claims['iss']} {claims['sub']}", name, str(claims.get("name") or ""), list(roles))

    def _provider(self) -> dict[str, Any]:
        issuer = self._settings.issuer.rstrip("/")
        provider = _ask("GET", f"{issuer}/.well-known/openid-configuration")
        if str(provider.get("issuer")).rstrip("/") != issuer:
            raise SignOnError(f"The provider calls itself {provider.get('issuer')}. Check access.oidc.issuer.")
        return provider

    def _redeem(self, provider: dict[str, Any], code: str) -> dict[str, Any]:
        client, secret = self._settings.client_id, self._settings.client_secret
        form = {"grant_type": "authorization_code", "code": code, "redirect_uri": self._return_to}
        form["code_verifier"], basic = self._verifier, None
        methods = provider.get("token_endpoint_auth_methods_supported", ["client_secret_basic"])
        if secret and "client_secret_basic" in methods:
            basic = quote_plus(client), quote_plus(secret.get_secret_value())
        else:
            form |= {"client_id": client} | ({"client_secret": secret.get_secret_value()} if secret else {})
        return _ask("POST", _endpoint(provider, "token_endpoint"), data=form, auth=basic)

    def _verified(self, provider: dict[str, Any], token: str) -> dict[str, Any]:
        keys: Any = _ask("GET", _endpoint(provider, "jwks_uri"))
        rules = jwt.JWTClaimsRegistry(
            leeway=_CLOCK_SKEW,
            iss={"essential": True, "value": provider["issuer"]},
            aud={"essential": True, "value": self._settings.client_id},
            azp={"value": self._settings.client_id},
            nonce={"essential": True, "value": self._nonce},
            sub={"essential": True},
            exp={"essential": True},
        )
        try:
            claims = jwt.decode(token, KeySet.import_key_set(keys), registry=_SIGNATURES).claims
            rules.validate(claims)
        except (JoseError, ValueError, KeyError) as error:
            raise SignOnError(f"The provider's ID token is not valid ({type(error).__name__}).") from None
        return claims


def _claim(claims: Any, name: str) -> Any:
    if name in claims:  # Some providers name a claim by a URL, dots and all.
        return claims[name]
    for part in name.split("."):
        claims = claims.get(part) if isinstance(claims, dict) else None
    return claims


def _is_overage(claims: dict[str, Any], name: str) -> bool:
    """Past 200 groups, Entra ID leaves the claim out and puts one of these two in its place."""
    return bool(_claim(claims.get("_claim_names") or {}, name) or (name == "groups" and claims.get("hasgroups")))


def _endpoint(provider: dict[str, Any], name: str) -> str:
    try:
        return protected_url(str(provider.get(name)))
    except ValueError:
        raise SignOnError(f"The provider's {name} is missing, or does not use https.") from None


def _ask(method: str, address: str, **options: Any) -> dict[str, Any]:
    try:
        # The system's authorities: httpx's own list lacks an organization's.
        answer = httpx.request(method, address, timeout=10, verify=ssl.create_default_context(), **options)
        if answer.is_success:
            return dict(answer.json())
    except (httpx.HTTPError, ValueError, TypeError) as error:
        raise SignOnError(f"The provider gave no usable answer ({type(error).__name__}). Try again later.") from None
    raise SignOnError(f"The provider answered {answer.status_code}. Start again; if it lasts, check access.oidc.")
