import pytest

from jobs.spec.secrets import looks_secret


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("HF_TOKEN", "abcdef123456"),
        ("db_pass", "correct-horse-battery"),
        ("SMTP_PASSWORD", "qzjxwvkmbtrplhgf"),
        ("API_KEY", "XkTbQpLm"),
        ("ACCOUNT_KEY", "4929571038264518"),
        ("DB", "postgres://u:three@h/d"),
        ("X", "hf_abcdefghijklmnopqr"),
    ],
)
def test_a_variable_looks_secret_by_its_name_or_its_form(name, value):
    assert looks_secret(name, value)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("SORT_KEY", "loss"),
        ("MAX_TOKEN", "2048"),
        ("MAX_TOKEN", "100000000"),
        ("SPLIT_KEY", "validation"),
        ("METRIC_KEY", "eval/val_loss"),
        ("EOS_TOKEN", "<|endoftext|>"),
        ("TOKENIZERS_PARALLELISM", "false"),
        ("USE_AUTH", "true"),
        ("API_KEY", ""),
        ("MODEL", "llama-3.1-70b"),
    ],
)
def test_a_name_alone_masks_no_short_or_plain_word(name, value):
    assert not looks_secret(name, value)
