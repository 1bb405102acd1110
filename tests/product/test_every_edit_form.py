"""No form that shows stored values can undo what someone else saved while it was open."""

from html.parser import HTMLParser

from django.contrib import admin
from django.urls import reverse

from gpuplatform.accounts.models import GroupRule
from gpuplatform.web.forms import STALE, VERSION
from jobs.catalog.models import Cloud
from jobs.dev.models import DevRule
from reaper.models import PrometheusServer
from tests.product.calls import Visitor, undone

# What these forms show is a default for a new row.
CREATING = {
    "accounts:new_user",
    "accounts:tokens",
    "budgets:new",
    "catalog:new_cluster",
    "costs:adjust",
    "costs:new-commitment",
    "jobs:new",
    "reaper:snooze",
}


class PostForms(HTMLParser):
    """What a browser would send from each form, and whether a visible field is filled in."""

    def __init__(self, page):
        super().__init__()
        self.forms, self.form, self.open_field = [], None, None
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag == "form":
            self.form = {"action": given.get("action"), "values": {}, "is_filled": False}
            self.form["posts"] = given.get("method") == "post"
            self.forms.append(self.form)
        elif given.get("formmethod") == "post":
            self.form["posts"] = True
        elif tag in ("select", "textarea"):
            self.open_field = (tag, given.get("name"))
        elif tag == "option" and "selected" in given:
            self.fill(self.open_field[1], given.get("value"))
        elif tag == "input" and ("checked" in given or given.get("type") not in ("checkbox", "radio")):
            value = given.get("value", "on" if "checked" in given else "")
            self.fill(given.get("name"), value, is_visible=given.get("type") not in ("hidden", "submit"))

    def handle_data(self, text):
        if self.open_field and self.open_field[0] == "textarea":
            self.fill(self.open_field[1], text.strip())

    def handle_endtag(self, tag):
        if tag == "form":
            self.form = None
        elif tag in ("select", "textarea"):
            self.open_field = None

    def fill(self, name, value, is_visible=True):
        if self.form and name and value:
            self.form["values"].setdefault(name, []).append(value)
            self.form["is_filled"] |= is_visible


def admin_pages(world):
    GroupRule.objects.create(group="staff")
    DevRule.objects.get_or_create(id=1)
    PrometheusServer.objects.get_or_create(cluster=world.kube)
    for model in admin.site._registry:
        name = f"admin:{model._meta.app_label}_{model._meta.model_name}_change"
        row = model.objects.first()
        assert row, f"Make a {model.__name__} here."
        yield reverse(name, args=[row.pk])


def test_every_form_that_shows_stored_values_refuses_an_old_version(world, calls, no_network):
    Cloud.objects.update_or_create(name="aws", defaults={"regions": ["us-east-1"]})
    visitor = Visitor(world, "admin")
    pages = [call.url(name) for name, call in calls if call.seen_by and name not in CREATING]
    checked, unguarded = set(), set()
    for url in [*pages, *admin_pages(world)]:
        for form in PostForms(visitor.send("GET", url).said).forms:
            if not (form["posts"] and form["is_filled"]):
                continue
            address = form["action"] or url
            old = {name: "old" for name in form["values"] if name.endswith(VERSION)}
            with undone():
                reply = visitor.send("POST", address, form["values"] | old)
            (checked if STALE in reply.said else unguarded).add(address)
    assert not unguarded, "\n".join(sorted(unguarded))
    assert {"/organisation/", world.budget.get_absolute_url(), "/admin/dev/devrule/1/change/"} <= checked
