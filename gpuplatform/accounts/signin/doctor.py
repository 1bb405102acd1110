from collections.abc import Iterator

import requests
from django.conf import settings

from gpuplatform.core.findings import Finding, failed, off, ok

REQUIRED_KEYS = {"issuer", "authorization_endpoint", "token_endpoint", "userinfo_endpoint", "jwks_uri"}


def single_sign_on() -> Iterator[Finding]:
    if not settings.OIDC_ISSUER:
        yield off("People sign in by password. OIDC_ISSUER turns single sign-on on.")
        return
    url = f"{settings.OIDC_ISSUER}/.well-known/openid-configuration"
    try:
        reply = requests.get(url, timeout=10)
        reply.raise_for_status()
        missing = sorted(REQUIRED_KEYS - set(reply.json()))
    except (requests.RequestException, TypeError) as error:
        yield failed(f"{url} gives no discovery document ({type(error).__name__}). Check OIDC_ISSUER.")
        return
    if missing:
        yield failed(f"{url} lacks {', '.join(missing)}. Check OIDC_ISSUER.")
    else:
        yield ok("The provider answers. Only a sign-in can try the client's id and secret.")
