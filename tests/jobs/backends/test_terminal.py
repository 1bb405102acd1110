import pytest
from hypothesis import given
from hypothesis import strategies as st

from jobs.backends.terminal import plain_lines


@pytest.mark.parametrize(
    ("printed", "shown"),
    [
        (b"\x1b[32mgreen\x1b[0m\n", "green\n"),
        (b"\x1b]0;title\x07text", "text\n"),
        (b"10%\r50%\r100%\ndone\r\n", "100%\ndone\n"),
        (b"caf\xe9\n", "caf\ufffd\n"),
        (b"", ""),
    ],
)
def test_output_reads_as_it_would_in_a_terminal(printed, shown):
    assert plain_lines(printed) == shown


@given(st.lists(st.sampled_from([b"\x1b", b"[", b"]", b"m", b"\r", b"\n", b"\x07", b"a", b"\xff"])))
def test_anything_becomes_whole_lines_without_codes(pieces):
    text = plain_lines(b"".join(pieces))
    assert "\x1b" not in text
    assert "\r" not in text
    assert text == "" or text.endswith("\n")
