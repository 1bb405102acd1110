# gpuplatform apply examples/organisation.yaml --dry-run
# Every key is optional; docs/organisation-file.md describes them.
tier: scale
timezone: UTC

users:
  - {username: eng1, email: eng1@example.com}
  - {username: eng2, email: eng2@example.com}
  - {username: lead1, email: lead1@example.com}
  - {username: fin1, email: fin1@example.com, role: finance}

teams:
  - name: search
    cost_owners: [search/ranking, search/indexing]
    leads: [lead1]
    members: [eng1]
  - name: vision
    cost_owners: [vision/detection]
    members: [eng2]

# Add aws, gcp or nebius-h100 once SkyPilot can reach them.
providers: [local]

clusters:
  - {name: local, usd_per_gpu_hour: {H100: "3.00"}}
  - name: nebius-h100
    infra: k8s/nebius-prod
    provider: nebius
    usd_per_gpu_hour: {H100: "2.00", H200: "2.30"}
    gpus: {H100: 64, H200: 16}
    routes: [H200]
    caches: {uv: "volume://uv-cache", huggingface: "volume://hf-cache"}
    inject:
      resources: {network_tier: best}

datasets:
  - name: train-v2
    replicas: {aws: "s3://my-bucket/train-v2", gcp: "gs://my-copy/train-v2", nebius-h100: "volume://train-v2"}

budgets:
  - {team: search, usd: "10000", period: month, thresholds: [50, 80, 100], action: alert}
  - {user: eng2, usd: "500", period: week, action: block}

sso_groups:
  - {group: gpu-admins, role: admin}
  - {group: search-engineers, team: search}
  - {group: search-leads, team: search, lead: true}

reaper: {mode: stop, threshold: 20, window_minutes: 60, grace_minutes: 15, startup_minutes: 30}
