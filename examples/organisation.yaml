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

sso_groups:
  - {group: gpu-admins, role: admin}
  - {group: search-engineers, team: search}
  - {group: search-leads, team: search, lead: true}
