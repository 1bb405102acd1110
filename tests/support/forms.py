import re


def version_in(reply, name="row_version"):
    """The hidden field that a browser would send back from the page's edit form."""
    return {name: re.search(f'name="{name}" value="([^"]*)"', reply.text)[1]}
