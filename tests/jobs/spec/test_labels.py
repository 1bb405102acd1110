import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jobs.spec.labels import decode_label, encode_label
from jobs.submit import submit
from tests.support.fake_backend import spec_text
from tests.support.organisation import api_as

LEGAL_EVERYWHERE = re.compile("[a-z0-9]([a-z0-9_-]{0,61}[a-z0-9])?")


@pytest.mark.parametrize(
    ("owner", "label"),
    [("my_team-1", "my_team-1"), ("search/ranking", "search__ranking"), ("R&D", "x____52_26_44")],
)
def test_a_label_reads_like_its_owner_and_leads_back(owner, label):
    assert (encode_label(owner), decode_label(label)) == (label, owner)


def test_owners_that_look_alike_do_not_share_a_label():
    owners = [
        "a/b",
        "a__b",
        "a_b",
        "a-b",
        "A/b",
        "a//b",
        "a_/b",
        "a/_b",
        "a b",
        "x___a_20b",
        "a" * 70,
        "a" * 71,
    ]
    assert len({encode_label(owner) for owner in owners}) == len(owners)


@settings(max_examples=300)
@given(st.text("axh_/-2fA\n", max_size=12) | st.text(max_size=200))
def test_every_label_is_legal_and_its_owner_is_found_again(owner):
    label = encode_label(owner)
    assert LEGAL_EVERYWHERE.fullmatch(label)
    assert decode_label(label, ["another" * 20, owner]) == owner


@pytest.mark.parametrize("label", ["Search", "search/ranking", "a___b", "x____ff", "h___unknown"])
def test_a_label_that_others_wrote_stays_as_it_is(label):
    assert decode_label(label) == label


def test_a_submitted_job_stores_its_own_labels_without_its_secrets(org, client):
    labels = "{accelerators: 'H100:1', labels: {items: <b>R&D</b>, tenant: s3cr3t-name}}"
    job = submit(spec_text(resources=labels, more="secrets: {TENANT: s3cr3t-name}\n"), org.engineer)
    shown = api_as(org.lead).get(f"/api/v1/jobs/{job.pk}/").json()["labels"]
    assert shown == {"items": "<b>R&D</b>", "tenant": "<hidden>"}
    client.force_login(org.lead)
    assert "items: &lt;b&gt;R&amp;D" in client.get(job.get_absolute_url()).text
