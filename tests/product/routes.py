"""Every route, and who may use it. A new route needs a line here; the other tests then find it.

Engineers see their teams' jobs and spend, and stop their own jobs. Leads also stop their teams' jobs and
set their budgets. Finance sees all costs and no specs, logs or secrets. Admins see and do all, except read
others' `envs` and `secrets` values.
"""

from io import BytesIO

from costs.imports import uploads
from gpuplatform.accounts.changes.users import password_link
from gpuplatform.accounts.models import ApiToken
from gpuplatform.accounts.orgfile.apply import apply_file
from gpuplatform.accounts.views.organisation import preview_digest
from tests.costs.imports.support import csv_of, row
from tests.product.calls import delete, get, page, patch, post, put
from tests.product.world import plain_spec
from tests.support.organisation import PASSWORD

NOBODY = set()
SUBMITTER, LEAD, FINANCE, ADMIN = {"engineer"}, {"lead"}, {"finance"}, {"admin"}
TEAM = SUBMITTER | LEAD | {"teammate"}
SIGNED_IN = TEAM | FINANCE | ADMIN | {"other_engineer", "other_lead"}
ANYONE = SIGNED_IN | {"signed_out", "deactivated"}

SEE = TEAM | FINANCE | ADMIN  # the team's jobs and spend
READ = TEAM | ADMIN  # its specs and logs
STOP = SUBMITTER | LEAD | ADMIN
MANAGE = LEAD | ADMIN  # the team
ANY_LEAD = MANAGE | {"other_lead"}
BOOKS = FINANCE | ADMIN


def table(world):
    """By URL name, the calls that a route is for. It must refuse other people, and other methods."""
    parts = (_entrance, _jobs, _secrets, _costs, _budgets, _alerts, _reaper, _catalog, _templates, _people)
    return {name: calls for part in parts for name, calls in part(world).items()}


def _entrance(w):
    *_, uidb64, token, _ = password_link(w.newcomer, None).split("/")
    changed = {"oldpassword": PASSWORD, "password1": "another long one", "password2": "another long one"}
    return {
        "home": [get(SIGNED_IN)],
        "/healthz": [get(ANYONE)],
        "/readyz": [get(ANYONE)],
        "api-schema": [get(ANYONE)],
        "api-docs": [page(ANYONE)],
        "account_login": [
            page(ANYONE, seen_by="signed_out"),
            post(ANYONE, data={"login": "eng4", "password": PASSWORD}, writes=False),
        ],
        "account_logout": [page(SIGNED_IN), post(SIGNED_IN, writes=False)],
        "account_change_password": [page(SIGNED_IN), post(SIGNED_IN, data=changed)],
        "password_link": [page(ANYONE, uidb64, token, seen_by="signed_out")],
        # No identity provider is set up.
        "openid_connect_login": [post(NOBODY, "sso")],
        "openid_connect_callback": [get(NOBODY, "sso")],
        # These take a machine's token, and no person's.
        "/metrics": [get(NOBODY)],
        "/api/v1/sky/policy/": [post(NOBODY)],
        "api-reaper-readings": [post(NOBODY)],
        "api-output": [post(NOBODY)],
    }


def _jobs(w):
    job, spec = w.job.pk, {"spec": plain_spec(w)}
    cap = {"max_gpus": "999"}
    return {
        "jobs:list": [page(SIGNED_IN)],
        "jobs:new": [
            page(SIGNED_IN, seen_by="engineer"),
            page(SIGNED_IN),
            page(READ, query={"from": job}, seen_by="teammate"),
            page(READ, query={"template": w.template.pk}, seen_by="teammate"),
            post(TEAM, data=spec, refusal=400),  # billed to the team
        ],
        "jobs:review": [post(SIGNED_IN, data=spec, writes=False)],
        "jobs:detail": [
            page(SEE, each.pk, seen_by="engineer") for each in (w.job, w.failed, w.dev, w.billed, w.stuck)
        ],
        "jobs:status": [get(SEE, job)],
        "jobs:log": [get(READ, job, 0)],
        "jobs:download-log": [get(READ, job)],
        "jobs:stop": [post(STOP, job)],
        "jobs:abandon": [page(ADMIN, w.stuck.pk), post(ADMIN, w.stuck.pk, data={"reason": "Checked"})],
        "jobs:approval": [
            page(MANAGE, w.costly.pk, seen_by="lead"),
            post(MANAGE, w.costly.pk, data={"decision": "approve", "price": "300"}),
        ],
        "budgets:of-job": [get(MANAGE, w.costly.pk)],
        "jobs:run-again": [post(SUBMITTER, job)],  # with the submitter's secrets
        "sweeps:detail": [page(SEE, w.sweep.pk, seen_by="engineer")],
        "sweeps:stop": [post(STOP, w.sweep.pk)],
        "sweeps:run-failed": [post(SUBMITTER, w.sweep.pk)],
        "api-sweep-list": [post(TEAM, data={"spec": w.sweep_spec}, refusal=400)],
        "api-sweep-detail": [get(SEE, w.sweep.pk)],
        "api-sweep-cancel": [post(STOP, w.sweep.pk)],
        "api-sweep-run-failed": [post(SUBMITTER, w.sweep.pk)],
        "dev:panel": [get(SEE, w.dev.pk)],
        "dev:extend": [post(SUBMITTER | ADMIN, w.dev.pk)],
        "limits:panel": [get(SEE, job)],
        "limits:raise": [post(STOP, job, data={"max_duration": "2d"})],
        "limits:overview": [page(SIGNED_IN)],
        "limits:organisation": [page(ADMIN), post(ADMIN, data=cap)],
        "limits:team": [page(ADMIN, w.search.pk), post(ADMIN, w.search.pk, data=cap)],
        "limits:user": [page(ADMIN, w.engineer.pk), post(ADMIN, w.engineer.pk, data=cap)],
        "capacity:page": [page(SIGNED_IN)],
        "api-capacity": [get(SIGNED_IN)],
        "kueue:quotas": [page(ADMIN, w.kube.pk, "H100"), post(ADMIN, w.kube.pk, "H100")],
        "api-job-list": [get(SIGNED_IN), post(TEAM, data=spec, refusal=400)],
        "api-job-preview": [post(TEAM, data=spec, refusal=400, writes=False)],
        "api-job-detail": [get(SEE, job), get(SEE, w.stopped.pk)],
        "api-job-logs": [get(READ, job)],
        "api-job-cancel": [post(STOP, job)],
        "api-job-approve": [post(MANAGE, w.costly.pk)],
        "api-job-decline": [post(MANAGE, w.costly.pk)],
        "api-job-abandon": [post(ADMIN, w.stuck.pk, data={"reason": "Its machines are gone"})],
        "api-job-limits": [post(STOP, job, data={"max_duration": "2d"})],
        "api-job-extend": [post(SUBMITTER | ADMIN, w.dev.pk)],
    }


def _secrets(w):
    teams, own, value = w.secret.pk, w.own_secret.pk, {"value": "another value"}
    new = {"name": "NEW_TOKEN", **value}
    return {
        "secrets:list": [page(SIGNED_IN, seen_by="engineer")],
        "secrets:new": [
            page(SIGNED_IN),
            post(SIGNED_IN, data=new),
            post(MANAGE, data={**new, "team": w.search.pk}, refusal=200),
        ],
        "secrets:detail": [
            page(READ, teams, seen_by="lead"),
            get(SUBMITTER, own),
            post(MANAGE, teams, data=value),
            post(SUBMITTER, own, data=value),
        ],
        "secrets:delete": [post(MANAGE, teams), post(SUBMITTER, own)],
        "api-secret-list": [
            get(SIGNED_IN),
            post(SIGNED_IN, data=new),
            post(MANAGE, data={**new, "team": w.search.name}),
        ],
        "api-secret-detail": [
            get(READ, teams),
            get(SUBMITTER, own),
            put(MANAGE, teams, data={"name": w.secret.name, **value}),
            patch(MANAGE, teams, data=value),
            patch(SUBMITTER, own, data=value),
            delete(MANAGE, teams),
            delete(SUBMITTER, own),
        ],
    }


def _costs(w):
    since, month = {"from": str(w.last_month)}, {"month": f"{w.last_month:%Y-%m}"}
    why = {"reason": "From the invoice"}
    owner = {**why, "cost_owner": w.detection.name}
    adjustment = {**owner, **month, "usd": "-5"}
    term = {"usd_per_month": "900", "first_day": str(w.last_month)}
    upload = BytesIO(csv_of(row("another", cost_owner="spare")))
    upload.name = "jobs.csv"

    def form(*args, data, **options):
        return [page(BOOKS, *args, **options), post(BOOKS, *args, data=data, **options)]

    return {
        "costs:organisation": [page(SIGNED_IN, query=since), get(SIGNED_IN, query={**since, "by": "user"})],
        "costs:own": [page(SIGNED_IN, seen_by="engineer")],
        "costs:team": [page(SEE, w.search.name, query=since)],
        "costs:records": [page(SIGNED_IN, query=since)],
        "costs:export": [get(SIGNED_IN)],
        "costs:job-panel": [get(SEE, w.billed.pk)],
        "costs:job-owner": form(w.billed.pk, data=owner),
        "costs:correct-attempt": form(w.job.pk, 1, data={**why, "usd_per_hour": 5}),
        "costs:finance": [page(BOOKS, query=month)],
        "costs:charges": [page(SIGNED_IN, query=since)],
        "costs:adjust": form(data=adjustment),
        "api-cost-charges": [get(SIGNED_IN), post(BOOKS, data=adjustment)],
        "costs:gl-codes": [page(BOOKS)],
        "costs:gl-code": form(w.ranking.pk, data={"gl_code": "6100"}),
        "costs:commitments": [page(BOOKS, query=month)],
        "costs:new-commitment": form(data={**term, "cluster": w.unused_cluster.name}),
        "costs:commitment": form(w.commitment.pk, data=term),
        "costs:delete-commitment": [post(BOOKS, w.commitment.pk)],
        "costs:cluster-panel": [get(BOOKS, w.kube.pk)],
        "costs:close": [post(BOOKS, data=month)],
        "costs:set-rate": form(query=since, data={**why, "usd": 2}),
        "costs:assign-owner": form(query=since, data=owner),
        "costs:accept-estimates": form(query=since, data=why),
        "costs:reconciliation": [page(BOOKS, query=month), page(BOOKS, query={"month": "2020-01"})],
        "costs:book-invoices": [post(BOOKS, data=month)],
        "costs:load-invoice": [page(BOOKS), post(BOOKS, data={"exports": BytesIO(b"a bill")})],
        "costs:invoice-upload": [
            page(BOOKS, w.invoice_upload.pk),
            page(BOOKS, w.refused_invoice.pk),
            post(BOOKS, w.refused_invoice.pk, data={"rates": "EUR=1.08"}),
        ],
        "costs:remove-invoice": [post(BOOKS, w.invoice_id)],
        "api-reconciliation": [get(BOOKS, query=month)],
        "api-book-invoices": [post(BOOKS, data=month)],
        "history:import": [page(BOOKS), post(BOOKS, data={"upload": upload})],
        "history:upload": [
            page(BOOKS, w.upload.pk),
            page(BOOKS, w.refused_upload.pk),
            post(BOOKS, w.upload.pk, data={"action": "import", "version": uploads.version(w.upload)}),
            post(BOOKS, w.upload.pk, data={"action": "read", "date_order": "dmy"}),
            post(BOOKS, w.upload.pk, data={"action": "discard"}),
        ],
        "history:undo-import": [post(BOOKS, w.import_id)],
        "api-cost-imports": [get(BOOKS)],
        "history:retention": [page(BOOKS)],
        "history:retention-export": [get(BOOKS, 1)],
        "api-cost-records": [get(SIGNED_IN)],
        "api-cost-summary": [get(SIGNED_IN, query={"group_by": "cost_owner"})],
        "api-cost-export": [
            get(SIGNED_IN, query={"layout": layout}) for layout in ("records", "daily", "statement", "focus")
        ],
    }


def _budgets(w):
    budget, team = w.budget.pk, w.search.name
    values = {"usd": "500", "period": "week", "action": "alert"}
    return {
        "budgets:list": [page(SIGNED_IN)],
        "budgets:new": [page(ANY_LEAD), post(MANAGE, data={**values, "owner": f"team:{team}"}, refusal=200)],
        "budgets:detail": [page(SEE, budget), post(MANAGE, budget, data=values)],
        "budgets:delete": [post(MANAGE, budget)],
        "api-budget-list": [
            get(SIGNED_IN),
            post(MANAGE, data={**values, "team": team}),
            post(MANAGE, data={**values, "user": w.engineer.username}),
        ],
        "api-budget-detail": [
            get(SEE, budget),
            put(MANAGE, budget, data=values),
            patch(MANAGE, budget, data=values),
            delete(MANAGE, budget),
        ],
    }


def _alerts(w):
    hook, delivery = w.webhook.pk, w.delivery.pk
    values = {"url": "https://hooks.invalid/new", "team": w.search.name, "events": w.webhook.events}
    new = [page(ANY_LEAD), post(MANAGE, data=values, refusal=200)]
    return {
        "notifications:inbox": [page(SIGNED_IN, seen_by="engineer")],
        "notifications:email": [page(SIGNED_IN), post(SIGNED_IN)],
        "notifications:open": [post(SUBMITTER, w.inbox_item.pk)],
        "notifications:read": [post(SIGNED_IN, 10**9)],
        "notifications:channels": [page(ANY_LEAD)],
        "notifications:new-webhook": new,
        "notifications:new-slack": new,
        "notifications:channel": [
            page(MANAGE, hook),
            get(MANAGE, w.slack.pk),
            post(MANAGE, hook, data=values),
        ],
        "notifications:test": [post(MANAGE, hook)],
        "notifications:resend": [post(MANAGE, hook, delivery)],
        "notifications:secret": [post(MANAGE, hook)],
        "notifications:delete": [post(MANAGE, hook)],
        "api-webhook-list": [get(ANY_LEAD), post(MANAGE, data=values)],
        "api-webhook-detail": [
            get(MANAGE, hook),
            put(MANAGE, hook, data=values),
            patch(MANAGE, hook, data={"active": False}),
            delete(MANAGE, hook),
        ],
        "api-webhook-test": [post(MANAGE, hook)],
        "api-webhook-deliveries": [get(MANAGE, hook)],
        "api-webhook-resend": [post(MANAGE, hook, delivery)],
    }


def _reaper(w):
    job, snooze = w.job.pk, {"hours": 1, "reason": "Waiting for data"}
    rule = {"mode": "warn", "threshold": 9, "window_minutes": 60, "grace_minutes": 15, "startup_minutes": 30}
    return {
        "reaper:idle": [page(SIGNED_IN)],
        "reaper:history": [page(SIGNED_IN)],
        "reaper:rule": [page(ADMIN, query=rule), post(ADMIN, data=rule, writes=False)],
        "reaper:waste-panel": [get(SIGNED_IN)],
        "reaper:job-panel": [get(SEE, job)],
        "reaper:snooze": [page(STOP, job), post(STOP, job, data=snooze)],
        "reaper:end-snooze": [post(STOP, job)],
        "reaper:stop": [post(STOP, job)],
        "reaper:put-under-rules": [post(SUBMITTER | ADMIN, job)],
        "api-reaper-put-under-rules": [post(SUBMITTER | ADMIN, job)],
        "api-reaper-idle-list": [get(SIGNED_IN)],
        "api-reaper-idle-detail": [get(SEE, job)],
        "api-reaper-idle-snooze": [post(STOP, job, data=snooze), delete(STOP, job)],
        "api-reaper-idle-stop": [post(STOP, job)],
        "api-reaper-stop-list": [get(SIGNED_IN)],
        "api-reaper-waste": [get(SIGNED_IN, query={"group_by": "job"})],
    }


def _catalog(w):
    dataset, cluster = w.dataset.pk, w.unused_cluster.pk
    values = {"name": "new", "infra": "slurm/new", "gpu_types-TOTAL_FORMS": 0, "gpu_types-INITIAL_FORMS": 0}
    replica = {"site": "gcp", "address": "gs://bucket/clicks"}
    return {
        "catalog:prices": [page(SIGNED_IN)],
        "catalog:refresh_prices": [post(ADMIN)],
        "catalog:datasets": [page(SIGNED_IN), post(ADMIN, data={"name": "images"})],
        "catalog:add_replica": [page(ADMIN, dataset), post(ADMIN, dataset, data=replica)],
        "catalog:remove": [post(ADMIN, dataset)],
        "catalog:providers": [page(ADMIN), post(ADMIN, data={"provider": "aws"})],
        "moving:edit": [page(ADMIN), post(ADMIN, data={"move_on_minutes": "30"})],
        "catalog:cloud": [page(ADMIN, "aws"), post(ADMIN, "aws", data={"regions": "us-east-1"})],
        "catalog:new_cluster": [page(ADMIN), post(ADMIN, data=values)],
        "catalog:cluster": [page(ADMIN, cluster), post(ADMIN, cluster, data=values)],
        "catalog:delete_cluster": [post(ADMIN, cluster)],
    }


def _templates(w):
    template, volume, job = w.template.pk, w.volume.pk, w.job.pk
    values = {"name": "another", "spec": plain_spec(w)}
    form, body = values | {"team": w.search.pk}, values | {"team": w.search.name}
    given = {"name": "scratch", "site": "aws", "teams": w.vision.pk}
    return {
        "spec_templates:list": [page(SIGNED_IN), page(SIGNED_IN, seen_by="teammate")],
        "spec_templates:new": [page(SIGNED_IN - FINANCE), post(READ, data=form, refusal=200)],
        "spec_templates:edit": [page(STOP, template), post(STOP, template, data=form)],
        "spec_templates:delete": [post(STOP, template)],
        "spec_templates:panel": [get(SEE, job)],
        "spec_templates:share": [
            page(SUBMITTER, job, seen_by="engineer"),
            post(SUBMITTER, job, data={"variables": "MODEL"}),
        ],
        "api-template-list": [get(SIGNED_IN), post(READ, data=body)],
        "api-template-detail": [
            get(READ, template),
            put(STOP, template, data=body),
            patch(STOP, template, data={"name": "renamed"}),
            delete(STOP, template),
        ],
        "volumes:list": [page(SIGNED_IN)],
        "volumes:new": [page(ADMIN), post(ADMIN, data=given)],
        "volumes:edit": [page(ADMIN, volume), post(ADMIN, volume, data=given)],
        "volumes:remove": [post(ADMIN, volume)],
    }


def _people(w):
    team, user = w.search.name, w.teammate.pk

    planned = apply_file("tier: enterprise", dry_run=True).changes
    previewed = {"previewed": preview_digest("tier: enterprise", planned)}

    def rename(who, *args):
        return [page(who, *args), post(who, *args, data={"name": "renamed"})]

    return {
        "accounts:tokens": [page(SIGNED_IN), post(SIGNED_IN, data={"name": "laptop", "days": 7})],
        "accounts:revoke_token": [post(SUBMITTER | ADMIN, ApiToken.objects.get(user=w.engineer).token_key)],
        "accounts:teams": [page(SIGNED_IN), post(ADMIN, data={"name": "speech"})],
        "accounts:team": [page(SEE, team), post(ADMIN, team, data={"workspace": "search-prod"})],
        "accounts:rename_team": rename(ADMIN, w.unused_team.name),
        "accounts:rename_cost_owner": rename(MANAGE, team, w.spare_owner.pk),
        "accounts:rename_user": rename(ADMIN, w.newcomer.pk),
        "accounts:join_team": [post(ADMIN, user, data={"team": w.vision.pk, "place": "lead"})],
        "accounts:delete_team": [post(ADMIN, w.unused_team.name)],
        "accounts:add_member": [post(MANAGE, team, data={"username": "eng4", "place": "member"})],
        "accounts:change_member": [post(MANAGE, team, user, data={"place": "lead"})],
        "accounts:add_cost_owner": [post(MANAGE, team, data={"name": "new"})],
        "accounts:change_cost_owner": [post(MANAGE, team, w.spare_owner.pk, data={"active": "no"})],
        "accounts:users": [page(ADMIN)],
        "accounts:new_user": [page(ADMIN), post(ADMIN, data={"username": "eng5", "role": "admin"})],
        "accounts:user": [page(ADMIN, user), post(ADMIN, user, data={"role": "admin"})],
        "accounts:change_active": [post(ADMIN, user, data={"active": "no"})],
        "accounts:password_link": [post(ADMIN, user)],
        "accounts:revoke_password_link": [post(ADMIN, w.newcomer.pk)],
        "accounts:organisation": [page(ADMIN), post(ADMIN, data={"tier": "enterprise", "timezone": "UTC"})],
        "accounts:organisation_file": [
            page(ADMIN),
            post(ADMIN, data={"text": "tier: enterprise", "action": "apply"} | previewed),
        ],
        "sky-launch": [page(ADMIN), post(ADMIN, data={"mode": "warn"})],
        "health": [page(ADMIN), post(ADMIN, writes=False)],
        "accounts:audit": [page(ADMIN)],
    }
