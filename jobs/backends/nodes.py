from dataclasses import dataclass


@dataclass(frozen=True)
class Node:
    """One of a cluster's machines with GPUs, whoever holds them."""

    accelerator: str
    gpus: int
    free: int | None  # None where the cluster does not say
    is_open: bool = True  # One that is down, drained or reserved takes no job, and its use is not reported.
    free_cpus: float | None = None
    free_memory_gb: float | None = None
