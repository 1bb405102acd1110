from collections.abc import Callable

from jobs.models import Job
from jobs.spec.parse import parse_spec
from jobs.spec.secrets import mask, secret_values


def masker(job: Job) -> Callable[[str], str]:
    """A function that takes this job's secrets out of a text."""
    if not job.spec_text:
        return lambda text: text
    spec = parse_spec(job.spec_text).spec
    if spec is None:
        return lambda text: (
            text and "[hidden: the job's secrets could not be read, so they cannot be masked]\n"
        )
    values = secret_values(spec)
    return lambda text: mask(text, values)
