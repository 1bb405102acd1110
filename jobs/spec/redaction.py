"""A stored spec as it may be shown."""

import re
from collections.abc import Collection, Iterator

from gpuplatform.formats import textfiles
from gpuplatform.formats.yamlnodes import Node, Scalar
from jobs.spec import masking
from jobs.spec.masking import HIDDEN, variable_blocks, variables_in
from jobs.spec.secrets import SHORTEST_PART, passwords_in, secrets_within

UNREADABLE = "# This spec is not shown: it cannot be read well enough to hide its secrets.\n"
_ANCHOR = re.compile(r"(?:!\S*\s+)?(&[\w-]+)")


def redact(text: str, for_submitter: bool, shared: Collection[str] = ()) -> str:
    """The submitter sees the harmless values of `envs`, and others only those of them that are `shared`."""
    text = textfiles.normalise(text)
    root = masking.readable_root(text)
    if root is None:
        return UNREADABLE if text.strip() else ""

    secrets = masking.secret_variables(root)
    replacements: dict[tuple[int, int], str] = {}
    for block, node in variable_blocks(root):
        for name, value in variables_in(node):
            if (value.text in secrets or not (for_submitter or name in shared)) and not value.is_null:
                replacements[value.start, value.end] = placeholder(text[value.start : value.end])
        if not for_submitter:
            replacements |= dict.fromkeys(comments_in(text, block, node), f"# {HIDDEN}")

    # A secret may be repeated elsewhere in the text. A very short one would match counts and keys.
    secrets |= secrets_within(text) | passwords_in(text)
    mask = masking.Masker(secret for secret in secrets if len(secret) >= SHORTEST_PART)
    return mask(masking.replace_spans(text, replacements))


def placeholder(written: str, value: str = HIDDEN) -> str:
    anchor = _ANCHOR.match(written)
    return (f"{anchor[1]} " if anchor else "") + value + ("\n" if written.endswith("\n") else "")


def comments_in(text: str, block: Scalar, node: Node) -> Iterator[tuple[int, int]]:
    """In and just below a block of variables, where people keep the value that they used before."""
    values = sorted((value.start, value.end) for _, value in variables_in(node) if not value.alias)
    end = node.written_end
    below = re.compile(r"(?:\s*#.*)*").match(text, end)
    done = block.end
    for start, value_end in [*values, (below.end() if below else end, 0)]:
        yield from (comment.span() for comment in re.compile("#.*").finditer(text, done, max(done, start)))
        done = max(done, value_end)
