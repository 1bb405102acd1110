"""Runs jobs through a SkyPilot API server. The only package that imports `sky`.

It speaks the server's REST routes itself. SkyPilot's client has no deadlines, repeats a launch that seems
to have failed, takes its user from the process's environment, and sends along this machine's SkyPilot
config and git token.
"""

from jobs.backends.skypilot.backend import SkyPilotBackend

__all__ = ["SkyPilotBackend"]
