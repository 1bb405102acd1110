from gpuplatform.settings.environment import env

# Holds dcgm-exporter's series, for each Kubernetes cluster that names no Prometheus of its own.
PROMETHEUS_URL: str = env.str("PROMETHEUS_URL", "")
