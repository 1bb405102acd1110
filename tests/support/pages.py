"""Pages as tests read them, whichever way the templates break their lines."""

import re

import pytest
from django.test import Client

PREFORMATTED = re.compile(r"(<pre\b.*?</pre>|<textarea\b.*?</textarea>)", re.DOTALL)
LINE_BREAK = re.compile(r" *\n[ \n]*")
AROUND_A_BLOCK_TAG = re.compile(r" ?(</?(?:dd|div|dt|h\d|li|p|td|th|tr)\b[^>]*>) ?")


def collapse_whitespace(html):
    """Drop the whitespace that a browser does not show."""
    parts = PREFORMATTED.split(html)
    for index in range(0, len(parts), 2):
        one_line = LINE_BREAK.sub(" ", parts[index])
        parts[index] = AROUND_A_BLOCK_TAG.sub(r"\1", one_line)
    return "".join(parts)


class PageClient(Client):
    def request(self, **request):
        response = super().request(**request)
        if not response.streaming and response.get("Content-Type", "").startswith("text/html"):
            response.text = collapse_whitespace(response.text)
        return response


@pytest.fixture
def client():
    return PageClient()
