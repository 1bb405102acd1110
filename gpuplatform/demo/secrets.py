"""Made-up secrets, so that specs which name the usual tokens run in the demo."""

from gpuplatform.accounts.models import Team, User
from jobs.secrets.models import Secret


def add_secrets() -> None:
    team, lead = Team.objects.get(name="search"), User.objects.get(username="lead1")
    for name in ("HF_TOKEN", "WANDB_API_KEY"):
        Secret.objects.create(name=name, value=f"made-up-{name.lower()}", team=team, set_by=lead)
