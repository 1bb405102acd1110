"""Short ways to write and read specs in tests."""

from decimal import Decimal

from jobs.catalog.placement import Offer, Placement
from jobs.policy.base import Option, Plan
from jobs.spec.model import Spot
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


def placed_as_asked(spec):
    """A plan that needs no catalog: each request gets what it names, on AWS or, for TPUs, on GCP."""
    options = []
    for request in spec.requests:
        gpus = request.accelerator
        is_tpu = gpus and gpus.name.startswith("tpu-")
        placement = Placement(
            request.cloud or ("gcp" if is_tpu else "aws"),
            request.region or "",
            request.zone or "",
            accelerator=gpus.name if gpus else "",
            gpus_per_node=gpus.count if gpus else Decimal(0),
            spot=request.spot is not Spot.NEVER,
        )
        options.append(Option(Offer(placement, placement.cloud), request))
    return Plan(spec, options=tuple(options))
