from html.parser import HTMLParser
from urllib.parse import urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jobs.logs.links import addresses_in, with_links


@pytest.mark.parametrize(
    ("line", "urls"),
    [
        ("See https://example.com/a?b=1&c=%20#d.", ["https://example.com/a?b=1&c=%20#d"]),
        (
            "on HTTP://10.0.0.2:8888/lab, http://[::1]:6006/",
            ["HTTP://10.0.0.2:8888/lab", "http://[::1]:6006/"],
        ),
        ("(see https://example.com/Rank_(algebra))", ["https://example.com/Rank_(algebra)"]),
        ("[https://a.test](https://b.test/x?y[0]=1)", ["https://a.test", "https://b.test/x?y[0]=1"]),
        ("{'url': 'https://example.com/données'}", ["https://example.com/données"]),
        ('https://a.test/"onclick="x <https://b.test>', ["https://a.test/", "https://b.test"]),
        ("https://a.test/\u202egpj.exe", ["https://a.test/"]),
        ("javascript:alert(1) data:text/html,x file:///a ftp://a.test s3://bucket //a.test", []),
        ("www.example.com model.net eng1@example.com xhttp://a.test http\u017f://a.test", []),
        ("http:// https://. https:///a https://?a http://a.test:port", []),
        ("https://wandb.ai@other.test https://user:word@a.test https://w\u0430ndb.ai/", []),
        ("https://a.test/?token=<hidden> https://<hidden>/a", []),
    ],
)
def test_what_is_an_address(line, urls):
    assert [address.url for address in addresses_in(line)] == urls


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.text, self.links, self.is_in_link = "", [], False
        self.feed(html)
        self.close()

    def handle_starttag(self, tag, attributes):
        assert (tag, [name for name, _ in attributes]) == ("a", ["href", "target", "rel"])
        self.links.append([dict(attributes)["href"], ""])
        self.is_in_link = True

    def handle_endtag(self, tag):
        assert (tag, self.is_in_link) == ("a", True)
        self.is_in_link = False

    def handle_data(self, data):
        self.text += data
        if self.is_in_link:
            self.links[-1][1] += data


PIECES = [
    "http://", "https://", "https://a.test/", "javascript:", "data:", "a.test", "<a href=", "</a>",
    "<script>", "<!--", "&amp;", "&quot;", "&#106;", " onclick=", "{0}", *"\"'<>()[]@:/\\?#&.` \t\n",
]  # fmt: skip


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=30).map("".join))
def test_any_output_stays_the_same_text_and_links_lead_where_they_say(noise):
    text = f"{noise} https://last.test/ {noise}"
    page = Page(with_links(text))
    assert page.text == text
    assert ["https://last.test/"] * 2 in page.links
    for href, shown in page.links:
        assert href == shown
        assert href.lower().startswith(("http://", "https://"))
    for address in addresses_in(text):
        assert "[" in address.url or urlsplit(address.url).netloc == address.host
