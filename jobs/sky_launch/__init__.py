"""The policies as SkyPilot's admin policy, so that `sky launch` is governed like the submit page."""
