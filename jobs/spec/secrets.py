"""Which values count as secrets, although they do not stand under `secrets`."""

import re

SHORTEST_PART = 4  # a shorter piece of a secret, such as a line with one brace, gives nothing away
_SHORTEST_BY_NAME = 8
_LONGEST_PLAIN = 24

_SECRET_NAME = re.compile(
    r"SECRET|PASSW|PASSPHRASE|CREDENTIAL|PRIVATE|WEBHOOK|CONNECTION_?STRING|(TOKEN|KEY)(?![A-Z])"
    r"|(?<![A-Z])(PASS|PWD|PW|PAT|AUTH|AUTHORIZATION|BEARER|CREDS|COOKIE|DSN|SAS|KEYS)(?![A-Z])",
    re.IGNORECASE,
)
_WORD = "(?:[A-Z]?[a-z]{1,14}|[A-Z]{1,14})"
# Such as validation, eval/val_loss, <|endoftext|> and 10000000.
_PLAIN = re.compile(rf"[<|\[]*{_WORD}(?:[_/. ]{_WORD}){{0,2}}[|>\]]*|-?[0-9]{{1,9}}(?:\.[0-9]+)?")
_WELL_KNOWN_KEY = re.compile(
    r"(?<![\w-])(?:(?:hf_|sk-|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|whsec_|AIza|eyJ)[\w.-]{16,}"
    r"|A[KS]IA[A-Z0-9]{16})"
)
_URL_PASSWORD = re.compile(r"://[^\s/:@]*:([^\s/@]+)@")


def looks_secret(name: str, value: str) -> bool:
    """Masking changes a log for good, so a name alone is no ground to mask `loss` or `2048`."""
    if has_secret_name(name) and not _is_short_or_plain(value):
        return True
    return bool(_WELL_KNOWN_KEY.search(value) or passwords_in(value) or "PRIVATE KEY-----" in value)


def has_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def passwords_in(text: str) -> set[str]:
    """Those of addresses, such as postgres://user:PASSWORD@host."""
    return set(_URL_PASSWORD.findall(text))


def secrets_within(script: str) -> set[str]:
    """Those that are written straight into a script, and known by their form."""
    passwords = {each for each in passwords_in(script) if "$" not in each and not _is_short_or_plain(each)}
    return passwords | set(_WELL_KNOWN_KEY.findall(script))


def _is_short_or_plain(value: str) -> bool:
    value = value.strip()
    return len(value) < _SHORTEST_BY_NAME or (len(value) <= _LONGEST_PLAIN and bool(_PLAIN.fullmatch(value)))
