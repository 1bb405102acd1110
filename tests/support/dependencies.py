"""What pyproject.toml asks for."""

import tomllib
from importlib.metadata import distribution

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.needs import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def with_their_own(requirements):
    """The requirements, and all that their installed distributions require in turn."""
    found, waiting = set(), [Requirement(text) for text in requirements]
    while waiting:
        requirement = waiting.pop()
        if requirement not in found:
            found.add(requirement)
            for needed in map(Requirement, distribution(requirement.name).requires or []):
                extras = ["", *map(canonicalize_name, requirement.extras)]
                if not needed.marker or any(needed.marker.evaluate({"extra": extra}) for extra in extras):
                    waiting.append(needed)
    return found
