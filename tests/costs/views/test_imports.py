from datetime import timedelta

import time_machine
from django.core.files.uploadedfile import SimpleUploadedFile

from tests.costs.imports.support import NOW, csv_of, row


@time_machine.travel(NOW + timedelta(seconds=1), tick=False)
def test_the_link_after_an_import_shows_all_of_it(org, client):
    client.force_login(org.admin)
    upload = SimpleUploadedFile("usage.csv", csv_of(row("1", days_ago=3), row("2", days_ago=40)))
    seen = client.post("/organisation/import/", {"upload": upload, "action": "import"}).context
    assert client.get(f"/costs/?{seen['shown']}").context["total"].usd == 96
