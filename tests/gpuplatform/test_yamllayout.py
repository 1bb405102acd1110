from contextlib import suppress

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from gpuplatform.core.problems import Refusal
from gpuplatform.formats.yamlfiles import load, plain
from gpuplatform.formats.yamllayout import mendings

N = "\xa0"


@pytest.mark.parametrize(
    ("text", "data"),
    [
        ("```yaml\na: 1\n```\n", {"a": "1"}),
        ("\n  ~~~\n  a: |\n    x\n  ~~~\n\n", {"a": "x\n"}),
        ("a: 1\n```", {"a": "1"}),
        ("```\na: |\n  ```\n  x\n  ```\n", {"a": "```\nx\n```\n"}),
        ("a:\n\tb: 1\n\tc:\n\t\td: 2\n", {"a": {"b": "1", "c": {"d": "2"}}}),
        ("a:\n    b: 1\n\tc: 2\n", {"a": {"b": "1", "c": "2"}}),
        ("a:\n  - x\n\t- y\n", {"a": ["x", "y"]}),
        ("a:\n\t- b: 1\n    c: 2\n", {"a": [{"b": "1", "c": "2"}]}),
        ("a:\n\t-\tb: 1\n\t\tc: 2\n", {"a": [{"b": "1", "c": "2"}]}),
        ("---\na:\n\u3000b: 1\n", {"a": {"b": "1"}}),
        ("a: |\n\tall:\n\t\tcc\tx.c\n\n\tdone\nb: 1\n", {"a": "all:\n\tcc\tx.c\n\ndone\n", "b": "1"}),
        ("a:\n\tmy key: |\n\t\tx\n\t\t\ty\n", {"a": {"my key": "x\n\ty\n"}}),
        (f"a:{N}1\n{N}\nb{N}:{N}x{N} # why\n", {"a": "1", "b": "x"}),
        (f"a: x {N}# why\n", {"a": "x"}),
        (f"a: {N}x{N}\n", {"a": "x"}),
        (f"a:\n{N} -{N}{{b:{N}1,{N}c:{N}[x,{N}'y{N}z']}}\n", {"a": [{"b": "1", "c": ["x", f"y{N}z"]}]}),
        (f"a:{N}|\n{N}{N}x\n{N}{N}  y\n", {"a": "x\n  y\n"}),
        (f"a:{N}|\n  x\n  {N}y:{N}z\n  {N}\nb: 1\n", {"a": f"x\n{N}y:{N}z\n{N}\n", "b": "1"}),
        (f'a:{N}"x\n  {N}b:{N}\ty{N}"\n', {"a": f"x {N}b:{N}\ty{N}"}),
        (f"a:{N}1\nb: echo x:{N}y\n  z:{N}'\n", {"a": "1", "b": f"echo x:{N}y z:{N}'"}),
        ("a: x\u200b\n\ufeffb: 2\n", {"a": "x", "b": "2"}),
    ],
)
def test_a_layout_with_one_reading_is_read(text, data):
    assert plain(load(text).root) == data


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("z:\n\ty: 1\na:\n  b:\n\tc: 1\n", 5, "not clear how far"),  # beside b, or inside it
        ("a:\n  b:\n    - c: 1\n\td: 2\n", 4, "not clear how far"),
        ("a: |\n  x\n\ty\n", 3, "part of the value"),
        ("a: |\n\tx\n  y\n", 3, "part of the value"),
        (f"a: |\n{N}{N}if x:\n{N}{N}{N}{N}y\n", 3, "part of the value"),
        (f"b: 1\na:{N}echo{N}x\n", 2, "part of the value"),
        (f'b: 1\na: echo "x{N}#y"\n', 2, "part of the value"),
        (f"b: 1\na: x{N}#y\n", 2, "part of the value"),
        ("Here it is:\n```yaml\na: 1\n```\n", 2, "Markdown"),
        ("```yaml\na: 1\n```\nThat is all.\n", 3, "Markdown"),
        (f"```yaml\na:{N}1\nb:\n\tc: 'open\n```\n", 4, "quote is not closed"),
    ],
)
def test_any_other_is_refused_on_its_line(text, line, words):
    with pytest.raises(Refusal, match=words) as refusal:
        load(text)
    assert refusal.value.problems[0].line == line


TEXT = st.text(f"ab :#-'\"`\t{N}\u200b", max_size=8)
LEAVES = (
    st.sampled_from(["x", "a b", "H100:8", "[x,<gap>'y']", "{k:<gap>v}"])
    | TEXT.map(lambda text: "'" + text.replace("'", "''") + "'")
    | st.lists(TEXT, max_size=3).map(lambda lines: ("x", *lines))  # a block
)
TREES = st.recursive(
    LEAVES, lambda inner: st.lists(inner, min_size=1, max_size=3) | st.builds(dict, a=inner, b=inner)
)


def lines_of(tree, level, gap, depth=0):
    for key, value in tree.items() if isinstance(tree, dict) else ((None, item) for item in tree):
        start = level * depth + (f"{key}:" if key else "-")
        if isinstance(value, str):
            yield f"{start}{gap}{value.replace('<gap>', gap)}{gap}# note"
        elif isinstance(value, tuple):
            yield f"{start}{gap}|"
            yield from (level * (depth + 1) + line for line in value)
        else:
            yield start
            yield from lines_of(value, level, gap, depth + 1)


@settings(max_examples=400)
@given(
    TREES,
    st.sampled_from(["  ", "\t", N * 2, f"{N} ", "\u3000"]),
    st.sampled_from([" ", "\t", f"{N} ", "\u202f "]),
    st.booleans(),
)
def test_however_it_is_laid_out_it_reads_as_the_clean_text_does(tree, level, gap, fenced):
    clean = "".join(f"{line}\n" for line in lines_of({"top": tree, "last": "x"}, "  ", " "))
    pasted = "".join(f"{line}\n" for line in lines_of({"top": tree, "last": "x"}, level, gap))
    try:
        root = load(f"```yaml\n{pasted}```\n" if fenced else pasted).root
    except Refusal as refusal:
        root, line = None, pasted.split("\n")[refusal.problems[0].line - 1 - fenced]
    if root is None:
        # Only a script that is indented with special spaces, and holds more of them, is left unclear.
        assert level.strip(" \t")
        assert {N, "\u200b"} & set(clean.split("\n")[pasted.split("\n").index(line)])
    else:
        assert plain(root) == yaml.load(clean, yaml.CBaseLoader)
        assert root.keys["last"].line == clean.count("\n") + fenced


@settings(max_examples=300)
@given(st.text(f" \n\t{N}\u200b:-[]{{}},&|'\"#a"))
def test_mending_moves_no_line_and_changes_only_blanks(text):
    def without_blanks(text):
        return text.translate(dict.fromkeys(map(ord, f" \t{N}\u200b")))

    with suppress(Refusal):
        assert {without_blanks(mended) for mended in mendings(text)} == {without_blanks(text)}
