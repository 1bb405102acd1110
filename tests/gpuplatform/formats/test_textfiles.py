import pytest

from gpuplatform.core.problems import Refusal
from gpuplatform.formats.textfiles import decode

TEXT = "name: café\nrun: echo “hi”\n"


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_a_file_reads_the_same_however_it_was_saved(encoding, line_end):
    assert decode(TEXT.replace("\n", line_end).encode(encoding)) == TEXT


def test_utf_8_in_several_scripts_is_not_taken_for_windows_1252():
    text = (
        "job_id,name,user,cost_owner,provider,accelerator\n"
        + "1,淀栗觉茎淀栗,eng1\n2,Größe,eng2\n"
        + "3,eval,eng1,ads,aws,T4\n" * 12
    )
    assert decode(text.encode()) == text


def test_a_scripts_coding_comment_does_not_decide_the_files_encoding():
    text = f"# coding: cp1252\n{TEXT}"
    assert decode(text.encode()) == text


@pytest.mark.parametrize("data", ["é\n".encode() + b"\xff\n", bytes(range(256)), TEXT.encode("utf-32")])
def test_damaged_and_binary_files_are_refused(data):
    with pytest.raises(Refusal, match="Save it as UTF-8"):
        decode(data)
