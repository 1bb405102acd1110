from decimal import Decimal

import pytest
from django.urls import reverse

from gpuplatform.accounts.models import AuditEvent
from jobs.catalog.models import Cloud, Cluster, Dataset, PriceList, Replica
from jobs.catalog.sites import provider_names
from jobs.submit import submit
from tests.support.browser import sign_in
from tests.support.catalog import cluster_form, offers_of, ruled, set_up_sites
from tests.support.fake_backend import spec_text
from tests.support.organisation import PASSWORD


def rates(page):
    return [
        (
            line.site.name,
            line.on_demand and line.on_demand.usd_per_gpu_hour,
            line.spot and line.spot.usd_per_gpu_hour,
        )
        for line in page.context["lines"]
    ]


def test_the_prices_page_compares_a_gpus_offers_per_gpu_hour(client, org):
    set_up_sites()
    client.force_login(org.engineer)

    assert rates(client.get("/prices/")) == [
        ("kube", 2, None),
        ("hpc", 2.5, None),
        ("lambda", 4, None),
        ("aws", 6.25, 2.5),
    ]
    assert rates(client.get("/prices/?gpu=t4&sort=spot")) == [
        ("aws", Decimal("1.52"), Decimal("0.4")),
        ("gcp", Decimal("0.98"), Decimal("0.5")),
        ("aws", 2, None),
    ]


def test_clouds_that_are_no_providers_show_on_request_and_never_as_the_cheapest(client, org):
    set_up_sites(providers="[aws]")
    client.force_login(org.engineer)

    assert [site for site, *_ in rates(client.get("/prices/"))] == ["aws"]
    page = client.get("/prices/?all=1")
    assert [site for site, *_ in rates(page)] == ["lambda", "aws"]
    assert page.context["best_on_demand"].site.name == "aws"


def test_a_failed_download_shows_with_the_age_of_the_prices(client, org):
    set_up_sites()
    PriceList.objects.filter(cloud="aws").update(error="aws/vms.csv: <b>It broke.</b>")
    client.force_login(org.engineer)

    text = client.get("/prices/").text

    assert "The last download for aws failed. Its prices are 0\xa0minutes old." in text
    assert "&lt;b&gt;It broke." in text


@pytest.mark.parametrize("query", ["gpu=%00", "gpu=" + "x" * 5000, "count=1e999", "sort=%00&all=%00"])
def test_odd_filters_get_a_page(client, org, query):
    client.force_login(org.engineer)
    assert client.get(f"/prices/?{query}").status_code in (200, 400)


def test_only_admins_change_anything(client, org):
    dataset = Dataset.objects.create(name="train")
    client.force_login(org.lead)
    paths = [
        *(reverse(f"catalog:{name}") for name in ("refresh_prices", "datasets", "providers", "new_cluster")),
        *(reverse(f"catalog:{name}", args=[dataset.pk]) for name in ("add_replica", "remove")),
        *(reverse(f"catalog:{name}", args=[org.local.pk]) for name in ("cluster", "delete_cluster")),
    ]
    assert {client.post(path, {"name": "x"}).status_code for path in paths} == {403}
    assert client.get("/datasets/").status_code == 200


@pytest.mark.parametrize(
    ("form", "complaint"),
    [
        (cluster_form(infra="prod"), "Give k8s/CONTEXT"),
        (cluster_form(inject="envs: ["), "Line 1"),
        (cluster_form(inject="labels: {a: b}"), "any of envs, resources and config"),
        (cluster_form(uv_cache="/shared"), "volume://CLAIM"),
        (cluster_form({"accelerator": "H100", "usd_per_gpu_hour": "-1"}), "greater than or equal to 0"),
        (cluster_form({"accelerator": "H100"}, {"accelerator": "h100"}), "H100 is listed twice"),
    ],
)
def test_a_faulty_cluster_is_not_saved(client, org, form, complaint):
    client.force_login(org.admin)
    assert complaint in client.post(reverse("catalog:new_cluster"), form).text
    assert not Cluster.objects.filter(name="kube").exists()


def test_rates_are_changed_and_removed_and_the_change_is_audited(client, org):
    set_up_sites()
    kube = Cluster.objects.get(name="kube")
    h100, h200 = kube.gpu_types.order_by("accelerator")
    client.force_login(org.admin)

    form = cluster_form(
        {"id": h100.pk, "accelerator": "H100", "usd_per_gpu_hour": "1.75"},
        {"id": h200.pk, "accelerator": "H200", "DELETE": "on"},
    )
    client.post(reverse("catalog:cluster", args=[kube.pk]), form)

    assert list(kube.gpu_types.values_list("accelerator", "usd_per_gpu_hour")) == [("H100", Decimal("1.75"))]
    assert AuditEvent.objects.get(action="cluster.save").actor == org.admin


def test_a_cluster_in_use_is_not_deleted_and_some_provider_always_stays(client, org):
    set_up_sites()
    client.force_login(org.admin)
    delete = reverse("catalog:delete_cluster", args=[Cluster.objects.get(name="hpc").pk])

    assert "is a provider" in client.post(delete, follow=True).text
    assert "at least one" in client.post("/providers/", follow=True).text
    client.post("/providers/", {"provider": ["aws", "nowhere"]})
    client.post(delete)

    assert provider_names() == ["aws"]
    assert not Cluster.objects.filter(name="hpc").exists()


def test_a_clouds_settings_are_edited_and_checked(client, org):
    client.force_login(org.admin)
    url = reverse("catalog:cloud", args=["aws"])
    assert "uv_cache" in client.post(url, {"uv_cache": "nowhere"}).context["form"].errors
    client.post(url, {"regions": "eu-west-1, us-west-2", "zone_ids": "us-east-1a: use1-az1"})

    cloud = Cloud.objects.get(name="aws")
    assert (cloud.regions, cloud.zone_ids) == (["eu-west-1", "us-west-2"], {"us-east-1a": "use1-az1"})
    assert "eu-west-1, us-west-2" in client.get(url).text
    assert client.get(reverse("catalog:cloud", args=["nowhere"])).status_code == 404


def test_a_cloud_without_prices_becomes_a_provider_in_the_browser(client, org):
    client.force_login(org.admin)
    client.post(reverse("catalog:cloud", args=["runpod"]))
    client.post("/providers/", {"provider": ["runpod"]})
    assert provider_names() == ["runpod"]


def test_the_local_runner_gets_its_first_rate(client, org):
    org.local.delete()
    client.force_login(org.admin)
    form = cluster_form({"accelerator": "L4", "usd_per_gpu_hour": "0.5"})
    client.post(reverse("catalog:new_cluster") + "?name=local", form)
    local = Cluster.objects.get()
    assert (local.name, local.infra, local.gpu_types.get().usd_per_gpu_hour) == ("local", "", Decimal("0.5"))


@pytest.mark.browser
def test_an_admin_sets_up_a_cluster_and_a_dataset_and_jobs_follow(page, live_server, org):
    sign_in(page, live_server.url, "admin1", PASSWORD)
    page.get_by_role("link", name="Providers").click()
    page.get_by_role("link", name="New cluster").click()
    page.get_by_label("Name").fill("kube")
    page.get_by_label("Infra").fill("k8s/prod")
    page.get_by_label("GPU type").first.fill("H100")
    page.get_by_label("USD per GPU-hour").first.fill("2.10")
    page.get_by_role("button", name="Save").click()
    page.get_by_role("checkbox", name="kube").check()
    page.get_by_role("button", name="Save providers").click()
    page.get_by_text("Jobs now run on local, kube.").wait_for()

    page.get_by_role("link", name="Datasets").click()
    page.get_by_label("Name").fill("train")
    page.get_by_role("button", name="Add").click()
    page.get_by_label("Where").select_option("kube")
    page.get_by_label("Address").fill("volume://train")
    page.get_by_role("button", name="Register").click()
    page.get_by_text("Jobs at kube now read train").wait_for()

    (offer,) = offers_of(
        ruled(org.engineer, "{accelerators: 'H100:2'}", "file_mounts: {/d: 'volume://train'}")
    )
    assert (offer.site, offer.usd_per_hour) == ("kube", Decimal("4.20"))

    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Remove", exact=True).click()
    page.get_by_text("Its files are still there").wait_for()
    assert not Replica.objects.exists()


def test_datasets_are_paged_and_a_copy_refreshes_its_own_page(client, org):
    Dataset.objects.bulk_create(Dataset(name=f"set-{number:02}") for number in range(30))
    job = submit(spec_text(), org.engineer)
    Dataset.objects.get(name="set-29").copies.create(site="aws", address="s3://copy", job=job)
    client.force_login(org.engineer)

    first, second = client.get("/datasets/").text, client.get("/datasets/?page=2").text

    assert ("set-24" in first, "set-25" in first, "set-25" in second) == (True, False, True)
    assert 'hx-get="/datasets/?page=2"' in second
