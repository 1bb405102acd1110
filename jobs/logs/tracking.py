"""The W&B and MLflow runs that a job announces. They are noted as output is stored, so no page searches."""

import re
from typing import TypedDict

from jobs.logs.links import Address, addresses_in

MOST_RUNS = 5
LONGEST_ADDRESS = 500
LONGEST_LEAD_IN = 300

# Either may be hosted anywhere. MLflow prints its address only when a run ends, so a script's own line
# counts too. Under /ml/ it is Databricks'.
_MLFLOW = re.compile(r"/(?:#|ml)/experiments/[\w-]+/runs/([\w-]+)(?:[/?]|$)", re.ASCII)
# Many sites have addresses like W&B's, so its words must come first: "View run at", "View run NAME at:".
_WANDB = re.compile(r"[^/]/[^/]+/[^/]+/runs/([\w.~%=+&$@-]+)(?:\?|$)", re.ASCII)


class TrackedRun(TypedDict):
    tracker: str
    id: str
    url: str
    host: str
    found_by: int  # the log's length by then


def with_runs_in(text: str, known: list[TrackedRun], length: int) -> list[TrackedRun]:
    """The latest few, oldest first. `length` is the log's, with this text."""
    if "/runs/" not in text:
        return known
    runs = list(known)
    for address in addresses_in(text):
        if len(address.url) > LONGEST_ADDRESS or any(run["url"] == address.url for run in runs):
            continue
        if found := _tracker_and_id(address, text):
            tracker, run_id = found
            run = TrackedRun(tracker=tracker, id=run_id, url=address.url, host=address.host, found_by=length)
            runs = [*runs, run][-MOST_RUNS:]
    return runs


def _tracker_and_id(address: Address, text: str) -> tuple[str, str] | None:
    if found := _MLFLOW.search(address.url):
        return "MLflow", found[1]
    lead_in = text[max(0, address.start - LONGEST_LEAD_IN) : address.start].rpartition("\n")[2]
    is_announced = "View run " in lead_in.partition("wandb: ")[2] and lead_in.endswith((" at ", " at: "))
    if is_announced and (found := _WANDB.search(address.url)):
        return "W&B", found[1]
    return None
