"""Short ways to write and read specs in tests."""

from jobs.spec.parse import parse_spec


def text_with(more="", resources="{}"):
    """Three lines, so that `more` starts on line 4."""
    return f"name: train\nrun: echo hi\nresources: {resources}\n{more}\n"


def accepted(more="", resources="{}", uploads=None):
    parsed = parse_spec(text_with(more, resources), uploads)
    assert parsed.problems == []
    return parsed.spec


def refused(more="", resources="{}", uploads=None):
    """The one problem."""
    parsed = parse_spec(text_with(more, resources), uploads)
    assert parsed.spec is None
    [problem] = parsed.problems
    return problem
