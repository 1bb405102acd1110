from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.dependencies import PROJECT, with_their_own
from tests.support.needs import ROOT

LINES = [line for line in (ROOT / "requirements.txt").read_text().splitlines() if line[:1] not in " #"]


def test_the_lock_pins_all_that_the_project_needs_within_its_ranges():
    pins = [pin for pin in map(Requirement, LINES) if not pin.marker or pin.marker.evaluate()]
    versions = {canonicalize_name(pin.name): str(pin.specifier).removeprefix("==") for pin in pins}
    needed = with_their_own(PROJECT["dependencies"] + PROJECT["optional-dependencies"]["dev"])
    unmet = [
        str(requirement)
        for requirement in needed
        if (version := versions.get(canonicalize_name(requirement.name))) is None
        or not requirement.specifier.contains(version, prereleases=True)
    ]
    assert unmet == [], "Compile the lock again: see docs/development.md."


def test_the_lock_holds_exact_versions_and_no_address():
    assert [line for line in LINES if "==" not in line or "://" in line] == []
