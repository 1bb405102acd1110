from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpuplatform.core.problems import Refusal
from gpuplatform.formats.yamlfiles import MAX_BYTES, load


def refusal_of(text):
    with pytest.raises(Refusal) as refusal:
        load(text)
    return refusal.value.problems[0]


def test_values_stay_as_written_and_know_their_place():
    text = "# é 😀\na: 3.10\nb:\t[no, '0123']\n"
    root = load(text).root
    number, (word, quoted) = root.values["a"], root.values["b"].items
    assert [(node.text, node.line) for node in (number, word, quoted)] == [
        ("3.10", 2),
        ("no", 3),
        ("0123", 3),
    ]
    assert text[quoted.start : quoted.end] == "'0123'"


def test_a_duplicate_key_names_both_lines():
    [problem] = load("a:\n  b: 1\n  b: 2\n").problems
    assert (problem.code, problem.field, problem.line) == ("duplicate_key", "a.b", 3)
    assert "line 2" in problem.message


def test_a_written_key_beats_a_merged_one():
    document = load("a: &base {x: 1, y: 2}\nb:\n  <<: *base\n  x: 3\n")
    assert {key: node.text for key, node in document.root.values["b"].values.items()} == {"x": "3", "y": "2"}
    assert document.problems == []


def test_only_a_second_document_with_content_is_a_problem():
    assert load("---\na: 1\n---\n# nothing\n").problems == []
    [problem] = load("a: 1\n---\nb: 2\n").problems
    assert (problem.code, problem.line) == ("several_documents", 2)


def test_twenty_levels_are_read_and_more_are_refused():
    assert load("[" * 20 + "]" * 20).root
    assert refusal_of("[" * 21 + "]" * 21).code == "too_deep"
    assert refusal_of("[" * 100_000).code == "too_deep"
    assert refusal_of(f"a: &a {'[' * 15}{']' * 15}\nb: {'[' * 15}*a{']' * 15}").code == "too_deep"


def test_size_counts_bytes_and_what_aliases_expand_to():
    assert load("a: " + "x" * (MAX_BYTES - 3)).root
    assert refusal_of("a: " + "é" * (MAX_BYTES // 2)).code == "too_large"
    laughs = "k0: &k0 [x, x]\n" + "".join(f"k{n}: &k{n} [{f'*k{n - 1}, ' * 9}]\n" for n in range(1, 12))
    assert refusal_of(laughs).code == "too_large"
    assert refusal_of(f"a: &a {'x' * 100_000}\nb: [*a, *a]").code == "too_large"


@pytest.mark.parametrize(
    ("text", "line", "hint"),
    [
        ("a: 1\nrun: echo a: b\n", 2, "needs quotes"),
        ("a: 1\nb: 'open\nc: 2\n", 2, "quote is not closed"),
        ("a: 1\nb: [1, 2\nc: 2\n", 2, "'[' is not closed"),
        ("a: 1\nb:2\nc: 3\n", 2, "space after the colon"),
        ("a: 1\nb: \x1b[0m\n", 2, "U+001B"),
        ('a: "\\0"', 1, "NUL"),
        ("a: &a [*a]", 1, "no finished anchor"),
        ("a: !!python/name:os.system x", 1, "tags"),
        ("a: {{ value }}", 1, "placeholder"),
    ],
)
def test_a_syntax_error_has_its_line_and_its_fix(text, line, hint):
    problem = refusal_of(text)
    assert problem.line == line
    assert hint in problem.message


@given(st.text(" \n\t:-[]{},&*!|>'\"#?<%\\aé\0"))
def test_any_text_is_read_or_refused(text):
    with suppress(Refusal):
        document = load(text)
        assert document.root is None or 0 <= document.root.start <= document.root.end <= len(text)
