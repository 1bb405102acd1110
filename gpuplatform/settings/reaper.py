from gpuplatform.settings.environment import env

# Holds dcgm-exporter's series, for each Kubernetes cluster that names no Prometheus of its own.
PROMETHEUS_URL: str = env.str("PROMETHEUS_URL", "")
# A bearer token for that address alone. The file wins, and is read for each query, so it may rotate.
PROMETHEUS_TOKEN: str = env.str("PROMETHEUS_TOKEN", "")
PROMETHEUS_TOKEN_FILE: str = env.str("PROMETHEUS_TOKEN_FILE", "")
