# Two nodes from a git repository: on AWS if it has them, else on GCP.
name: multi-node
labels:
  showback_cost_owner_ref: search/ranking
resources:
  accelerators: H100:8
  network_tier: best
  ordered:
    - infra: aws/us-east-1
    - infra: gcp
num_nodes: 2
workdir:
  url: https://git.example.com/search/ranker.git
  ref: main
setup: pip install -r requirements.txt
run: |
  torchrun --nnodes "$SKYPILOT_NUM_NODES" --node-rank "$SKYPILOT_NODE_RANK" \
    --nproc-per-node "$SKYPILOT_NUM_GPUS_PER_NODE" \
    --master-addr "$(head -n1 <<< "$SKYPILOT_NODE_IPS")" train.py
