import pytest

from costs.finance import statements
from gpuplatform.accounts.orgfile.apply import apply_file
from gpuplatform.core.problems import Refusal
from tests.costs.charges.support import JUNE
from tests.costs.support import billed, exported


def set_codes(codes):
    return apply_file(f"teams: [{{name: search, gl_codes: {codes}}}]").changes


def codes_by_month(user):
    return [row["gl_code"] for row in exported(user, "statement")]


def test_a_gl_code_is_frozen_at_the_close(org):
    billed(org.engineer, org.ranking, "2026-06-30T23:00", 2)
    assert set_codes("{search/ranking: 0610.40}") == [
        "Changed gl_code of cost owner search/ranking from nothing to 0610.40."
    ]
    statements.close(JUNE, org.finance)
    set_codes('{search/ranking: "=7"}')
    assert codes_by_month(org.finance) == codes_by_month(org.lead) == ["0610.40", "'=7"]
    assert apply_file("teams: [{name: search}]").changes == []
    set_codes("{}")
    assert codes_by_month(org.finance) == codes_by_month(org.lead) == ["0610.40", ""]


@pytest.mark.parametrize(
    ("codes", "said"),
    [
        ("{vision/detection: 1}", "belongs to team vision"),
        ("{search/rank: 1}", "There is no cost owner"),
        ('{search/ranking: "1\\n2"}', "on one line"),
    ],
)
def test_a_bad_gl_code_is_refused(org, codes, said):
    with pytest.raises(Refusal, match=said):
        set_codes(codes)
