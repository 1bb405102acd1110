"""An organisation with something on every page, and markup in every text that a user can supply."""

import json
from datetime import timedelta
from decimal import Decimal

from django.core.files.base import ContentFile
from django.utils import timezone

from costs import ledger, periods
from costs.budgets import changes as budgets
from costs.charges import adjustments, commitments
from costs.finance import corrections
from costs.imports import uploads, worker
from costs.imports.importing import import_jobs
from costs.invoices import uploads as invoice_uploads
from costs.models import Commitment, Invoice
from gpuplatform.accounts.models import ApiToken, CostOwner, Organisation, Role, Team, User
from gpuplatform.accounts.tokens import issue_token
from gpuplatform.demo.queues import SAMPLE_KUBECONFIG
from gpuplatform.notifications import channels
from gpuplatform.notifications.models import Channel, Try
from gpuplatform.notifications.outbox import notify
from jobs.admission.models import Approval
from jobs.catalog.models import Cluster, Dataset
from jobs.kueue.layout import cohorts_of
from jobs.kueue.models import KubernetesAccess, Standing
from jobs.logs import copying
from jobs.secrets import changes as secrets
from jobs.spec_templates import changes as templates
from jobs.spec_templates.models import Template
from jobs.states import State
from jobs.submit import submit
from jobs.sweeps.actions import submit_sweep
from jobs.volumes.models import Volume
from reaper import waste
from reaper.readings import store
from reaper.sweep import actions
from reaper.sweep.sweeper import sweep
from tests.costs.imports.support import csv_of, row
from tests.costs.invoices.support import bill_row, focus_csv
from tests.support.catalog import set_up_sites
from tests.support.fake_backend import spec_text, work
from tests.support.organisation import make_attempt, make_job, make_organisation, make_user

MARKUP = "\"'><b data-markup>"
MARKED = [
    *("team", "owner", "label", "script", "output", "upload", "failure", "snooze", "correction"),
    *("token", "notice", "answer", "waiting", "imported-name", "imported-user", "imported-provider"),
    "imported-file",
    "adjustment",
    "gl-code",
    "template",
    "invoice",
    "matrix",
]
# Each stands for something that only some may read.
JOB_NAME, SCRIPT, OUTPUT = "train-canary", "script-canary", "output-canary"
ENV_VALUE, SECRET_VALUE = "env-value-canary", "secret-value-canary"
OWN_NAME, STORED_VALUE = "OWN_CANARY", "stored-value-canary"
WEBHOOK_PATH, SLACK_PATH = "webhook-canary", "slack-canary"


def marked(kind):
    assert kind in MARKED
    return kind + MARKUP


def make_world(backend):
    world = make_organisation()
    Organisation.objects.update_or_create(id=1, defaults={"tier": "scale"})
    for thing, kind in ((world.search, "team"), (world.ranking, "owner")):
        thing.name = marked(kind)
        thing.save()
    world.last_month = periods.previous_month(timezone.localdate())
    for add in (_people, _sites):
        add(world)
    _live_jobs(world, backend)
    for add in (_sweep, _template_and_volume, _past_jobs, _invoices, _queue, _charges, _alerts):
        add(world)
    return world


def plain_spec(world, **more):
    return spec_text(owner=json.dumps(world.ranking.name), **more)


def _people(world):
    world.unused_team = Team.objects.create(name="unused")
    world.spare_owner = CostOwner.objects.create(name="spare", team=world.search)
    world.newcomer = make_user("eng4")
    world.deactivated = make_user("admin2", Role.ADMIN, world.search, is_lead=True)
    world.tokens = {user: issue_token(user, marked("token")) for user in User.objects.all()}
    # So that using one writes nothing.
    ApiToken.objects.update(last_used_at=timezone.now() + timedelta(days=1))


def _sites(world):
    set_up_sites(
        'datasets: [{name: clicks, replicas: {aws: "s3://bucket/clicks"}}]', providers="[local, aws]"
    )
    world.dataset = Dataset.objects.get()
    world.unused_cluster = Cluster.objects.get(name="hpc")


def _live_jobs(world, backend):
    world.secret = secrets.add("TEAM_TOKEN", STORED_VALUE, world.search, world.lead)
    world.own_secret = secrets.add(OWN_NAME, STORED_VALUE, None, world.engineer)
    variables = f"envs: {{MODEL: {ENV_VALUE}}}\nsecrets: {{HF_TOKEN: {SECRET_VALUE}, TEAM_TOKEN: null}}\n"
    variables += "workdir: .\nmax_duration: 1d\n"
    spec = plain_spec(world, name=JOB_NAME, run=f"echo {SCRIPT} # {marked('script')}", more=variables)
    spec = spec.replace("labels: {", f"labels: {{note: {json.dumps(marked('label'))}, ")
    files = {marked("upload"): b"print(1)"}
    world.job, world.stopped, world.failed = (submit(spec, world.engineer, files) for _ in range(3))
    world.stuck = make_job(world.engineer, world.ranking, State.RUNNING, stuck="forgotten")
    world.costly = make_job(world.engineer, world.ranking, State.QUEUED, held_by="approval")
    Approval.objects.create(job=world.costly, asked_usd_per_hour=300)
    world.dev = submit(plain_spec(world).replace("labels: {", 'labels: {dev: "true", '), world.engineer)
    jobs = (world.job, world.stopped, world.failed, world.dev)
    work(*jobs)
    now = timezone.now()
    for job in jobs:
        backend.of(job).start(now - timedelta(hours=2))
    backend.of(world.job).output = f"{OUTPUT} {marked('output')} {SECRET_VALUE} {STORED_VALUE}\n"
    backend.of(world.failed).end(State.FAILED, exit_code=1, detail=marked("failure"))
    work(*jobs)
    copying.copy(world.job.pk)  # nobody is watching, so it is not yet due
    store.save(
        store.Frame(job.pk, "node", int(now.timestamp()) - 60 * minute, {"0": 1}, {})
        for job in (world.job, world.stopped, world.dev)
        for minute in range(120, -1, -1)
    )
    ledger.post([job.pk for job in jobs])
    waste.tally()
    sweep()
    actions.stop_now(world.stopped, world.lead)
    actions.snooze(world.job, world.engineer, 2, marked("snooze"))
    world.job.predates_platform = True
    world.job.save(update_fields=["predates_platform"])


def _sweep(world):
    matrix = f"matrix: {{RATE: [{json.dumps(marked('matrix'))}, 2]}}\nsecrets: {{HF_TOKEN: {SECRET_VALUE}}}\n"
    world.sweep_spec = plain_spec(world, name=JOB_NAME, run=f"echo {SCRIPT}", more=matrix)
    world.sweep = submit_sweep(world.sweep_spec, world.engineer)
    world.sweep.jobs.filter(point=2).update(state=State.FAILED, ended_at=timezone.now())


def _template_and_volume(world):
    spec = plain_spec(world, run=f"echo {SCRIPT}", more=f"secrets: {{HF_TOKEN: {SECRET_VALUE}}}")
    text = marked("template")
    world.template = Template()
    templates.save(world.template, world.engineer, team=world.search, name=text, description=text, spec=spec)
    world.volume = Volume.objects.create(name="checkpoints", site="aws")
    world.volume.teams.add(world.search)


def _invoices(world):
    start = f"{world.last_month}T01:00"
    rows = [
        bill_row(7, owner, marked("invoice"), start, BillingAccountId=marked("invoice"))
        for owner in (world.ranking.name, marked("invoice"))
    ]
    world.invoice_upload, world.refused_invoice = (
        invoice_uploads.receive([ContentFile(focus_csv(*each), marked("invoice"))], world.finance)
        for each in (rows, [bill_row(1, BillingCurrency="EUR")])
    )
    invoice_uploads.work()
    world.invoice_id = Invoice.objects.get().pk


def _past_jobs(world):
    start = periods.midnight(world.last_month, Organisation.current().zone) + timedelta(days=2)
    cells = {kind: marked(f"imported-{kind}") for kind in ("name", "user", "provider")}
    cells |= {"cost_owner": world.ranking.name}
    quoted = {name: '"{}"'.format(text.replace('"', '""')) for name, text in cells.items()}
    times = {"start": start.isoformat(), "end": (start + timedelta(hours=5)).isoformat()}
    world.import_id = import_jobs(csv_of(row(**quoted, **times)), file=marked("imported-file")).import_id
    world.upload = uploads.receive(csv_of(row("2", **quoted)), marked("imported-file"), world.finance)
    world.refused_upload = uploads.receive(csv_of(row(gpus=quoted["name"])), "bad.csv", world.finance)
    worker.work()

    long_name = "a_name_with_no_place_to_break_" * 4
    unsettled = make_job(None, None, State.SUCCEEDED, name=long_name)
    make_attempt(unsettled, start, 1, usd_per_hour=None, estimated=True)
    world.billed = make_job(world.engineer, world.ranking, State.SUCCEEDED, name=long_name)
    make_attempt(world.billed, start, 1)
    ledger.post([unsettled.pk, world.billed.pk])
    signed = corrections.Signature(world.finance, marked("correction"))
    corrections.set_rate(world.billed.attempts.all(), Decimal(4), True, signed)


def _queue(world):
    world.kube = cluster = Cluster.objects.get(name="kube")
    cluster.kueue = True
    cluster.save()
    for team in (world.search, world.vision):
        cluster.quotas.create(team=team, accelerator="H100", gpus=8)
    KubernetesAccess.objects.create(cluster=cluster, kubeconfig=SAMPLE_KUBECONFIG, read_at=timezone.now())
    cluster.workloads.create(
        uid="1",
        name=JOB_NAME,
        job=make_job(world.engineer, world.ranking, State.PROVISIONING, name=JOB_NAME),
        queue=cohorts_of(cluster)[0].team_queue(world.search.name),
        priority=0,
        gpus=8,
        standing=Standing.WAITING,
        reason=marked("waiting"),
        created_at=timezone.now(),
    )


def _charges(world):
    CostOwner.objects.filter(pk=world.ranking.pk).update(gl_code=marked("gl-code"))
    adjustments.adjust(world.finance, world.ranking, world.last_month, Decimal(-1), marked("adjustment"))
    world.commitment = Commitment.objects.create(
        cluster="kube", usd_per_month=1000, first_day=world.last_month, unused_to=world.ranking
    )
    commitments.post_due()


def _alerts(world):
    world.budget = budgets.create(world.lead, team=world.search, usd=Decimal(1000))
    world.webhook, world.slack = (
        channels.save(Channel(kind=kind), world.lead, team=world.search, url=f"https://hooks.invalid/{path}")
        for kind, path in (("webhook", WEBHOOK_PATH), ("slack", SLACK_PATH))
    )
    world.delivery = channels.send_test(world.webhook, world.lead)
    world.webhook.deliveries.update(state="failed", detail=marked("answer"))
    Try.objects.create(delivery=world.delivery, at=timezone.now(), milliseconds=9, detail=marked("answer"))
    text = marked("notice")
    notify(key="all", kind="job.expiring", to=User.objects.all(), title=text, body=text, path="/jobs/")
    world.inbox_item = world.engineer.inbox.latest("id")
