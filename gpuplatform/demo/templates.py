"""A template that the search team has saved."""

from gpuplatform.accounts.models import Team, User
from jobs.spec_templates import changes
from jobs.spec_templates.models import Template

SPEC = """\
name: evaluate-ranker
labels:
  showback_cost_owner_ref: search/ranking
cloud: local
resources:
  accelerators: 80GB:1
envs:
  CHECKPOINT: ranker-v7
  SPLITS: validation test
run: |
  for split in $SPLITS; do
    echo "Evaluating $CHECKPOINT on $split"
  done
"""


def add_templates() -> None:
    changes.save(
        Template(),
        User.objects.get(username="lead1"),
        team=Team.objects.get(name="search"),
        name="Evaluate the ranker",
        description="Scores a checkpoint on each split.",
        spec=SPEC,
    )
