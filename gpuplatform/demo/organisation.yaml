tier: scale

users:
  - {username: eng1}
  - {username: eng2}
  - {username: eng3}
  - {username: eng4}
  - {username: eng5}
  - {username: eng6}
  - {username: eng7}
  - {username: eng8}
  - {username: eng9}
  - {username: lead1}
  - {username: lead2}
  - {username: lead3}
  - {username: lead4}
  - {username: fin1, role: finance}

teams:
  - name: search
    cost_owners: [search/ranking, search/embeddings]
    gl_codes: {search/ranking: "6100-10", search/embeddings: "6100-11"}
    leads: [lead1]
    members: [eng1, eng2, eng3]
    gpu_quota: {onprem: {H200: 8, A100: 16}}
  - name: language
    cost_owners: [language/pretraining, language/post-training]
    gl_codes: {language/pretraining: "6100-20", language/post-training: "6100-21"}
    leads: [lead2]
    members: [eng4, eng5]
    gpu_quota: {onprem: {H200: 16}}
  - name: vision
    cost_owners: [vision/detection, vision/video]
    gl_codes: {vision/detection: "6100-30", vision/video: "6100-31"}
    leads: [lead3]
    members: [eng6, eng7]
    limits: {max_gpus: 128, approval_over_usd_per_hour: "200"}
    gpu_quota: {onprem: {H200: 8, A100: 8}}
  - name: speech
    cost_owners: [speech/recognition]
    gl_codes: {speech/recognition: "6100-40"}
    leads: [lead4]
    members: [eng8, eng9]
    gpu_quota: {onprem: {A100: 8}}
    limits: {max_duration: 7d, default_duration: 2d}

clouds:
  - {name: gcp, discount_percent: 15}
  - {name: lambda, usd_per_hour: {gpu_8x_h100_sxm5: "24.80"}}

clusters:
  - name: onprem
    infra: k8s/sample
    usd_per_gpu_hour: {H200: "2.60", A100: "1.20"}
    gpus: {H200: 32, A100: 32}
    kueue: true
  - {name: local, usd_per_gpu_hour: {H100: "3.00"}}

datasets:
  - name: clicks-v7
    replicas: {aws: "s3://sample-data/clicks-v7", onprem: "volume://clicks-v7"}
  - name: web-text
    replicas: {aws: "s3://sample-data/web-text", gcp: "gs://sample-data/web-text", onprem: "volume://web-text"}
  - name: street-video
    replicas: {gcp: "gs://sample-data/street-video"}
  - name: call-audio
    replicas: {aws: "s3://sample-data/call-audio", gcp: "gs://sample-data/call-audio"}

reaper: {mode: stop}
