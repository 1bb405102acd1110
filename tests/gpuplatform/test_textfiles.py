import pytest

from gpuplatform.core.problems import Refusal
from gpuplatform.formats.textfiles import decode

TEXT = "name: café\nrun: echo “hi”\n"


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_a_file_reads_the_same_however_it_was_saved(encoding, line_end):
    assert decode(TEXT.replace("\n", line_end).encode(encoding)) == TEXT


@pytest.mark.parametrize("data", ["é\n".encode() + b"\xff\n", b"first line\nPK\x03\x04\x00\x00 and more"])
def test_damaged_and_binary_files_are_refused_at_their_line(data):
    with pytest.raises(Refusal) as refusal:
        decode(data)
    assert [(problem.code, problem.line) for problem in refusal.value.problems] == [("encoding", 2)]
