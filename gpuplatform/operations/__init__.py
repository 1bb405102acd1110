"""What operators need of a running platform: probes, metrics, logs, `doctor` and key rotation."""
