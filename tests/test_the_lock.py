import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.dependencies import PROJECT, with_their_own
from tests.support.needs import ROOT

NEEDED = {
    "requirements.txt": PROJECT["dependencies"],
    "requirements-dev.txt": PROJECT["dependencies"] + PROJECT["optional-dependencies"]["dev"],
}
FIX = "Run scripts/lock."


def lines_of(lock):
    return [line for line in (ROOT / lock).read_text().splitlines() if line[:1] not in " #"]


def versions_in(lock):
    pins = [pin for pin in map(Requirement, lines_of(lock)) if not pin.marker or pin.marker.evaluate()]
    return {canonicalize_name(pin.name): str(pin.specifier).removeprefix("==") for pin in pins}


@pytest.mark.parametrize("lock", NEEDED)
def test_a_lock_pins_all_that_is_needed_within_its_ranges(lock):
    versions = versions_in(lock)
    unmet = []
    for requirement in with_their_own(NEEDED[lock]):
        version = versions.get(canonicalize_name(requirement.name))
        if version is None or not requirement.specifier.contains(version, prereleases=True):
            unmet.append(str(requirement))
    assert unmet == [], FIX


def test_the_tests_run_on_the_versions_that_users_get():
    assert versions_in("requirements.txt").items() <= versions_in("requirements-dev.txt").items(), FIX


def test_running_installs_no_development_tool():
    tools = {canonicalize_name(Requirement(text).name) for text in PROJECT["optional-dependencies"]["dev"]}
    assert tools & set(versions_in("requirements.txt")) == set()


@pytest.mark.parametrize("lock", NEEDED)
def test_a_lock_holds_exact_versions_and_no_address(lock):
    assert [line for line in lines_of(lock) if "==" not in line or "://" in line] == []
