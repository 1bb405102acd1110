from gpuplatform.settings.environment import env
from gpuplatform.settings.variables import listed

SKYPILOT_API_SERVER_ENDPOINT: str = env.str("SKYPILOT_API_SERVER_ENDPOINT", "")
# For a server that demands sign-in.
SKYPILOT_SERVICE_ACCOUNT_TOKEN: str = env.str("SKYPILOT_SERVICE_ACCOUNT_TOKEN", "")

# What the SkyPilot server shows when it asks for our policies; by default derived from the secret key.
SKY_POLICY_TOKEN: str = env.str("GPUPLATFORM_POLICY_TOKEN", "")
# Addresses and networks that may ask without it.
SKY_POLICY_OPEN_TO = listed(env.str("GPUPLATFORM_POLICY_OPEN_TO", ""))

# The sandbox of local jobs, if `up` has found one that works.
BUBBLEWRAP: str = env.str("GPUPLATFORM_UP_BUBBLEWRAP", "")

JOB_BACKENDS = {
    "local": "jobs.backends.local.LocalBackend",
    "skypilot": "jobs.backends.skypilot.SkyPilotBackend",
}

# How many managed jobs the SkyPilot server can have waiting for machines: 8 for each of its job controllers.
SKYPILOT_LAUNCH_SLOTS: int = env.int("GPUPLATFORM_LAUNCH_SLOTS", 8)
# How many logs are read at once. Each takes a worker's thread and a stream from SkyPilot.
LOG_READERS: int = env.int("GPUPLATFORM_LOG_READERS", 6)
LOG_SENDS_PER_SECOND: int = max(1, env.int("GPUPLATFORM_LOG_SENDS_PER_SECOND", 50))

# From the SIGTERM that a job with a limit gets until its machines are taken.
LIMIT_GRACE_SECONDS: int = max(1, env.int("GPUPLATFORM_LIMIT_GRACE_SECONDS", 60))

# A folder or an address that holds <cloud>/vms.csv. Empty: prices are loaded by `sync_prices --from` alone.
PRICE_SOURCE: str = env.str(
    "GPUPLATFORM_PRICE_SOURCE",
    "https://raw.githubusercontent.com/skypilot-org/skypilot-catalog/master/catalogs/v8",
)
