"""The organisation and the jobs of these tests."""

USD_PER_GPU_HOUR = "3.60"
ORGANISATION = f"""
tier: scale
providers: [lab]
users: [{{username: eng1}}]
teams:
  - name: search
    cost_owners: [search/ranking, search/indexing]
    members: [eng1]
    gpu_quota: {{lab: {{H200: 8}}}}
    reaper: {{window_minutes: 0.5, grace_minutes: 0.25, startup_minutes: 0}}
clusters:
  - name: lab
    infra: k8s/lab
    kueue: true
    gpus: {{H200: 8}}
    usd_per_gpu_hour: {{H200: "{USD_PER_GPU_HOUR}"}}
    caches: {{uv: "volume://uv-cache", huggingface: "volume://hf-cache"}}
"""


def task(name, more, owner="search/ranking", resources="", labels=""):
    """For the page and for `sky` alike."""
    return f"""
name: {name}
resources:
  accelerators: H200:1
  labels: {{showback_cost_owner_ref: {owner}{labels}}}
  {resources}
{more}
"""
