"""The rigs' one change to SkyPilot, imported when the server's Python starts.

A jobs controller polls a job only after it has reached one of two public addresses, so offline every job
would stay RUNNING. This points that probe at loopback.
"""

import importlib.machinery
import sys


class Finder:
    @staticmethod
    def find_spec(name, path, target=None):
        if name != "sky.backends.backend_utils":
            return None
        spec = importlib.machinery.PathFinder.find_spec(name, path)
        load = spec.loader.exec_module

        def exec_module(module):
            load(module)
            module._TEST_IP_LIST[:] = ["http://127.0.0.1:46579"]

        spec.loader.exec_module = exec_module
        return spec


sys.meta_path.insert(0, Finder)
