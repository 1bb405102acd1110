from reaper.models import PrometheusServer

ADDRESS = "http://reader:a-password@127.0.0.1:9090"


def test_a_prometheus_address_is_not_shown_and_survives_an_edit(org, client):
    server = PrometheusServer.objects.create(cluster=org.local, url=ADDRESS)
    page = f"/admin/reaper/prometheusserver/{server.pk}/change/"
    client.force_login(org.admin)
    reply = client.get(page)
    assert reply.status_code == 200
    assert "a-password" not in reply.text
    client.post(page, {"cluster": org.local.pk, "url": "", "labels": '{"cluster": "prod"}'})
    server.refresh_from_db()
    assert (server.url, server.labels) == (ADDRESS, {"cluster": "prod"})
