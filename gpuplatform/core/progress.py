"""How far a long command has got: a bar on a terminal, and nothing in a pipe or a log."""

from functools import partial

from tqdm import tqdm

progress_bar = partial(tqdm, disable=None, leave=False)
