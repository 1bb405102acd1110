import pytest

from gpuplatform.core.problems import Refusal
from gpuplatform.formats.yamlfiles import load
from gpuplatform.formats.yamlnodes import plain

N = "\xa0"


@pytest.mark.parametrize(
    ("text", "line", "code", "words"),
    [
        ("a:\n\tb: 1\n", 2, "whitespace", "a tab"),
        ("a:\n  b:\n\tc: 1\n", 3, "whitespace", "a tab"),
        ("a:\n  - x\n\t- y\n", 3, "whitespace", "a tab"),
        ("a: |\n  x\n\ty\n", 3, "whitespace", "a tab"),
        ("a: |\n\tx\n  y\n", 2, "whitespace", "a tab"),
        (f"a:\n{N}{N}b: 1\n", 2, "whitespace", "plain space"),
        (f"a: |\n{N}{N}if x\n{N}{N}y\nb: 1\n", 2, "whitespace", "plain space"),
        (f"b: 1\na:{N}echo x\nc: 2\n", 2, "whitespace", "plain space"),
        (f"b: 1\na: x{N}\n", 2, "whitespace", "plain space"),
        (f"b: 1\na: x{N}#y\n", 2, "whitespace", "plain space"),
        (f"b: 1\na: [x,{N}y]\n", 2, "whitespace", "plain space"),
        ("a:\n\u3000b: 1\n", 2, "whitespace", "plain space"),
        ("a: 1\n\ufeffb: 2\n", 2, "whitespace", "FEFF"),
        ("```yaml\na: 1\n```\n", 1, "markdown", "Delete the ```"),
        ("Here it is:\n```yaml\na: 1\n```\n", 2, "markdown", "Delete the ```"),
        ("~~~\na: 1\n~~~\n", 1, "markdown", "Markdown"),
    ],
)
def test_what_pasting_brings_along_is_refused_on_its_line(text, line, code, words):
    with pytest.raises(Refusal, match=words) as refusal:
        load(text)
    assert [(problem.line, problem.code) for problem in refusal.value.problems] == [(line, code)]


def test_inside_a_script_or_quotes_they_are_text():
    text = f"a: |\n  all:\n  \tcc{N}x.c\n  ```\nb: '{N}y\t'\nc: 10{N}000\n"
    assert plain(load(text).root) == {"a": f"all:\n\tcc{N}x.c\n```\n", "b": f"{N}y\t", "c": f"10{N}000"}
