from gpuplatform.settings.environment import env

SKYPILOT_API_SERVER_ENDPOINT: str = env.str("SKYPILOT_API_SERVER_ENDPOINT", "")

JOB_BACKENDS = {
    "local": "jobs.backends.local.LocalBackend",
    "skypilot": "jobs.backends.skypilot.SkyPilotBackend",
}
