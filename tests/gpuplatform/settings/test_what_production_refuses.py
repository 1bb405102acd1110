import secrets

import pytest
from cryptography.fernet import Fernet

from gpuplatform.settings.unsafe import unsafe_settings

SAFE = {
    "GPUPLATFORM_URL": "https://gpu.example.com",
    "GPUPLATFORM_SECRET_KEY": secrets.token_hex(32),
    "GPUPLATFORM_ENCRYPTION_KEYS": Fernet.generate_key().decode(),
    "DATABASE_URL": "postgres://db/gpuplatform",
    "REDIS_URL": "redis://cache",
    "EMAIL_HOST": "mail.example.com",
}


@pytest.mark.parametrize(
    "more",
    [
        {},
        {"GPUPLATFORM_ENCRYPTION_KEYS": "+/" + SAFE["GPUPLATFORM_ENCRYPTION_KEYS"][2:]},
        {"EMAIL_HOST_PASSWORD": "password", "EMAIL_USE_TLS": "True"},
        {"EMAIL_HOST_PASSWORD": "password", "EMAIL_HOST": "localhost"},
        {"OIDC_ISSUER": "https://id.example.com", "GPUPLATFORM_POLICY_OPEN_TO": "10.0.4.7, 10.1.0.0/24"},
        {"GPUPLATFORM_ENCRYPTION_KEYS": f"{SAFE['GPUPLATFORM_ENCRYPTION_KEYS']}, {'A' * 43}="},
    ],
)
def test_safe_settings_pass(more):
    assert unsafe_settings(SAFE | more) == []


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("GPUPLATFORM_URL", "http://gpu.example.org"),
        ("GPUPLATFORM_SECRET_KEY", "changeme"),
        ("GPUPLATFORM_SECRET_KEY", "ab" * 40),
        ("GPUPLATFORM_OLD_SECRET_KEYS", "changeme"),
        ("GPUPLATFORM_ENCRYPTION_KEYS", "changeme"),
        ("GPUPLATFORM_ENCRYPTION_KEYS", f"{'A' * 43}="),
        ("GPUPLATFORM_POLICY_TOKEN", "changeme"),
        ("GPUPLATFORM_METRICS_TOKEN", "changeme"),
        ("GPUPLATFORM_POLICY_OPEN_TO", "0.0.0.0/0"),
        ("GPUPLATFORM_POLICY_OPEN_TO", "everyone"),
        ("GPUPLATFORM_OTHER_HOSTS", "web,*"),
        ("GPUPLATFORM_PROXY_COUNT", " 0 "),
        ("OIDC_ISSUER", "http://id.example.com"),
        ("EMAIL_HOST_PASSWORD", "changeme"),
    ],
)
def test_an_unsafe_one_is_named_without_its_value(name, value):
    (fault,) = unsafe_settings(SAFE | {name: value})
    assert fault.startswith(f"{name} ")
    assert value == " 0 " or value not in fault


def test_all_that_are_missing_are_named_at_once():
    assert {fault.split()[0] for fault in unsafe_settings({})} == set(SAFE) - {"EMAIL_HOST"}
