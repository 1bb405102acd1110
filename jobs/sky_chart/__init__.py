"""Puts the admin policy into a SkyPilot server that runs from SkyPilot's own Helm chart."""
