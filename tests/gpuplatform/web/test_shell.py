from gpuplatform.core import hooks
from gpuplatform.core.hooks import Banner, Hooks, NavigationItem
from gpuplatform.web import shell


def test_links_are_ordered_and_filtered_and_the_longest_match_is_current(rf, monkeypatch):
    links = [
        NavigationItem("You", 10, "Inbox", "notifications:inbox", count=len),
        NavigationItem("Run", 20, "New job", "jobs:new"),
        NavigationItem("Run", 10, "Jobs", "jobs:list"),
        NavigationItem("Manage", 10, "Users", "accounts:users", shown_to=lambda user: False),
    ]
    monkeypatch.setattr(hooks, "installed", lambda: [Hooks(links=links)])
    request = rf.get("/jobs/new/")
    request.user = "eng1"
    assert list(shell.navigation(request).items()) == [
        ("Run", [shell.Link("Jobs", "/jobs/"), shell.Link("New job", "/jobs/new/", current=True)]),
        ("You", [shell.Link("Inbox", "/inbox/", count=4)]),
    ]


def test_faults_come_first_and_a_banner_without_text_is_left_out(rf, monkeypatch):
    banners = [Banner(lambda user: "A note."), Banner(lambda user: None), Banner(lambda user: "Down.", True)]
    monkeypatch.setattr(hooks, "installed", lambda: [Hooks(banners=banners)])
    request = rf.get("/")
    request.user = "eng1"
    assert [banner.text for banner in shell.banners(request)] == ["Down.", "A note."]
