"""Reading Kueue's Workloads from a cluster."""
