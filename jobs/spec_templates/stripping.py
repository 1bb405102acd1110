"""A spec without its secrets. Each keeps its name, and so takes a stored secret at the launch."""

import re
from typing import NamedTuple

from gpuplatform.formats.yamlnodes import Node, Scalar
from jobs.spec import masking
from jobs.spec.masking import HIDDEN, variable_blocks, variables_in
from jobs.spec.redaction import comments_in, placeholder
from jobs.spec.secrets import SHORTEST_PART, has_secret_name, looks_secret, passwords_in, secrets_within

# A log keeps `DB_PASSWORD: hunter2`, as masking a short word would ruin it. A template need not.
_PASSWORD = re.compile(r"SECRET|PASSW|PASSPHRASE|(?<![A-Z])(PASS|PWD|PW)(?![A-Z])", re.IGNORECASE)


class Stripped(NamedTuple):
    text: str
    names: list[str]  # of the variables that lost their value
    has_gaps: bool  # A secret stood elsewhere too, such as in `run`, and <hidden> is there now.


def is_secret(block: Scalar, name: str, value: Scalar) -> bool:
    if block.text == "secrets" or looks_secret(name, value.text):
        return True
    is_count = value.text.isdecimal() and len(value.text) < SHORTEST_PART  # as in PASS_AT_K: 10
    return bool(value.text and _PASSWORD.search(name) and value.boolean is None and not is_count)


def without_secrets(text: str, root: Node) -> Stripped:
    """`root` is all of the text, as `masking.readable_root` gives it."""
    variables = [
        (block, name, value)
        for block, node in variable_blocks(root)
        for name, value in variables_in(node)
        if not value.is_null
    ]
    secrets = masking.secret_variables(root) | secrets_within(text)
    secrets |= {password for password in passwords_in(text) if "$" not in password}
    removed = [(block, name, value) for block, name, value in variables if is_secret(block, name, value)]
    secrets |= {value.text for _, _, value in removed}
    replacements = {
        # A matrix takes no stored secret.
        (value.start, value.end): placeholder(
            text[value.start : value.end], HIDDEN if block.text == "matrix" else "null"
        )
        for block, _, value in removed
    }
    secret_lines = {text.rfind("\n", 0, value.end) for _, _, value in removed}
    for block, node in variable_blocks(root):
        for start, end in comments_in(text, block, node):
            # People keep the value that they used before in a comment.
            is_beside_one = block.text == "secrets" or text.rfind("\n", 0, start) in secret_lines
            if is_beside_one or _sets_a_secret(text[start:end]):
                replacements[start, end] = ""
    mask = masking.Masker(secret for secret in secrets if len(secret) >= SHORTEST_PART)
    stripped = mask(masking.replace_spans(text, replacements))
    return Stripped(stripped, list(dict.fromkeys(name for _, name, _ in removed)), HIDDEN in stripped)


def _sets_a_secret(comment: str) -> bool:
    return any(map(has_secret_name, re.findall(r"\b(\w+) ?[:=]", comment)))
