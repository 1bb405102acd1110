from dataclasses import dataclass
from datetime import timedelta


@dataclass(frozen=True)
class SendResult:
    """How one try went."""

    detail: str  # shown in the delivery log, so it holds no address and nothing of a reply's body
    status: int | None = None
    delivered: bool = False
    is_permanent: bool = False  # another try would end the same way
    retry_after: timedelta | None = None
