"""What holds of all pages: markup stays text, and Chromium and axe-core find no fault."""

import re
from html import unescape

import pytest
from axe_playwright_python.sync_playwright import Axe
from django.conf import settings
from django.utils.html import strip_tags
from playwright.sync_api import expect

from tests.product.calls import Visitor, undone
from tests.product.world import MARKED, MARKUP, marked

SPACE_BEFORE_PUNCTUATION = re.compile(r"(?!@)[^\s.,;:]+\s+[.,;:](?=\s)")
WIDE, PHONE = {"width": 1360, "height": 900}, {"width": 360, "height": 740}
LOADING = '[hx-trigger^="load"].htmx-request, .chart[data-figure]:not([data-drawn])'
OPEN_ALL = """document.querySelectorAll("details").forEach((each) => { each.open = true; })"""
NEXT_FRAME = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"
FITS = "document.documentElement.scrollWidth <= innerWidth"
VIOLATIONS = """async (rules) => {
  const { violations } = await axe.run({ resultTypes: ["violations"], ...(rules && { runOnly: rules }) });
  return violations.filter(({ impact }) => ["serious", "critical"].includes(impact))
    .map(({ id, nodes }) => `${id} (${nodes.length}): ${nodes[0].html.slice(0, 150)}`);
}"""


def test_markup_in_what_users_supply_is_shown_as_text(world, calls, no_network):
    shown = set()
    for role in ("engineer", "admin"):
        visitor = Visitor(world, role)
        for name, call in calls:
            with undone():
                reply = visitor.send(call.method, call.url(name), call.data)
            if "html" in reply.get("Content-Type", ""):
                assert "<b data-markup" not in reply.said, call.url(name)
                assert reply["X-Content-Type-Options"] == "nosniff"
                text = unescape(reply.said)
                shown |= {kind for kind in MARKED if marked(kind) in text.replace('\\"', '"')}
    assert shown == set(MARKED)


def test_the_table_says_which_replies_are_whole_pages(world, calls):
    visitor = Visitor(world, "admin")
    gets = [(name, call) for name, call in calls if call.method == "GET" and "admin" in call.who]
    whole = {name for name, call in gets if "</html>" in visitor.send("GET", call.url(name)).said}
    assert whole <= {name for name, call in gets if call.seen_by}


def test_no_line_break_in_a_template_puts_a_space_before_punctuation(world, calls):
    visitor, found = Visitor(world, "admin"), []
    for name, call in calls:
        if call.seen_by and "admin" in call.who:
            page = re.sub(
                r"<(pre|textarea|code).*?</\1>", "code", visitor.send("GET", call.url(name)).said, flags=re.S
            )
            found += [(name, words) for words in SPACE_BEFORE_PUNCTUATION.findall(strip_tags(page))]
    assert found == []


@pytest.mark.browser
@pytest.mark.slow
@pytest.mark.django_db(transaction=True)
def test_every_page_is_accessible_and_quiet_and_fits_a_phone(page, live_server, world, calls):
    # The API reference is Swagger UI's markup, which axe-core faults. It has a test of its own.
    visits = [(call.seen_by, call.url(name)) for name, call in calls if call.seen_by and name != "api-docs"]
    sessions = {role: Visitor(world, role).session for role, _ in dict(visits).items()}
    axe, faults, chart_labels = Axe().axe_script, [], []
    for role, url in visits:
        page.context.clear_cookies()
        if sessions[role]:
            cookie = {"name": settings.SESSION_COOKIE_NAME, "value": sessions[role], "url": live_server.url}
            page.context.add_cookies([cookie])
        page.set_viewport_size(WIDE)
        page.emulate_media(color_scheme="light")
        assert page.goto(live_server.url + url).status == 200, url
        expect(page.locator(LOADING), url).to_have_count(0)
        chart_labels += page.locator(".chart text").all_text_contents()
        page.evaluate(axe)
        found = [f"{url}: {fault}" for fault in (*faults_of(page), *page.errors)]
        print(*found or [url], sep="\n", flush=True)  # progress, under -s
        faults += found
        page.errors.clear()
    page.goto("about:blank")  # or its polling would outlive the data
    assert not faults, "\n".join(faults)
    assert marked("owner") in chart_labels
    assert all(MARKUP in label for label in chart_labels if label.startswith(('team"', 'owner"')))


def faults_of(page):
    page.evaluate(OPEN_ALL)
    if page.locator("[data-markup]").count():
        yield "markup became an element"
    yield from page.evaluate(VIOLATIONS, None)
    page.emulate_media(color_scheme="dark")
    page.evaluate(NEXT_FRAME)
    yield from (
        f"dark: {each}" for each in page.evaluate(VIOLATIONS, ["color-contrast", "link-in-text-block"])
    )
    page.set_viewport_size(PHONE)
    # Charts shrink a moment later.
    if not any(page.evaluate(f"{NEXT_FRAME}.then(() => {FITS})") for _ in range(60)):
        yield "scrolls sideways on a phone"
    yield from (f"phone: {each}" for each in page.evaluate(VIOLATIONS, ["scrollable-region-focusable"]))
