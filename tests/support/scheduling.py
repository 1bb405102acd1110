"""Which tests run, and how they are shared out among the workers of pytest-xdist."""

import os

import pytest
from xdist.scheduler import LoadFileScheduling

SLOW_MARKERS = ("slow", "browser", "skypilot", "kubernetes", "thorough")
# All tests in such a directory use one rig. Each rig fills two cores, so they take turns on one worker:
# beside another, a SkyPilot server can miss the platform's deadlines.
RIG_DIRECTORIES = ("tests/real_skypilot", "tests/real_pods", "tests/real_kubernetes")
MAX_WORKERS = 8


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help=f"leave out tests marked {', '.join(SLOW_MARKERS)}")
    parser.addoption("--thorough", action="store_true", help="also run the tests marked thorough")


def has_marker(item, names):
    return any(item.get_closest_marker(name) for name in names)


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    yield
    if config.option.quick:
        left_out = SLOW_MARKERS
    elif config.option.thorough:
        left_out = ()
    else:
        left_out = ("thorough",)
    config.hook.pytest_deselected(items=[item for item in items if has_marker(item, left_out)])
    items[:] = [item for item in items if not has_marker(item, left_out)]

    # The longest work goes first, so that no worker is left to finish it alone.
    slow_files = {item.path for item in items if has_marker(item, SLOW_MARKERS)}
    items.sort(
        key=lambda item: (not item.nodeid.startswith(RIG_DIRECTORIES), item.path not in slow_files, item.path)
    )


class ByFileOrRig(LoadFileScheduling):
    """A worker takes a whole file, or the tests of all rigs, so that no costly fixture is built twice."""

    def _split_scope(self, nodeid):
        file = super()._split_scope(nodeid)
        return "rigs" if file.startswith(RIG_DIRECTORIES) else file


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    config.option.loadscopereorder = False  # It would put the files with the most tests first.
    return ByFileOrRig(config, log)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers(config):
    """One for each core. A single file runs sooner with none."""
    files = {argument.partition("::")[0] for argument in config.args}
    if len(files) == 1 and files.pop().endswith(".py"):
        return 0
    return min(os.cpu_count() or 1, MAX_WORKERS)
