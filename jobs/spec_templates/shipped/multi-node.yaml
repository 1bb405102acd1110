# Trains one model on two machines with torchrun, to replace with your own script.
name: multi-node
labels:
  showback_cost_owner_ref:
resources:
  accelerators: {T4:1, L4:1, A10:1, A100:1, H100:1, H200:1}
  use_spot: false
num_nodes: 2
max_duration: 1h
envs:
  STEPS: "500"
setup: |
  venv=.venv-$HOSTNAME  # On Slurm, the nodes share this folder.
  python3 -m venv "$venv" || ~/.local/bin/uv venv --seed --allow-existing "$venv"
  "$venv/bin/python" -m pip install --quiet torch numpy
run: |
  script=$(mktemp)
  cat > "$script" <<'PYTHON'
  from os import environ

  import torch
  from torch import distributed, nn

  device = torch.device(f"cuda:{environ['LOCAL_RANK']}" if torch.cuda.is_available() else "cpu")
  if device.type == "cuda":
      torch.cuda.set_device(device)
  distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
  rank, size = distributed.get_rank(), distributed.get_world_size()
  torch.manual_seed(rank)  # Each process draws its own data.
  model = nn.Sequential(nn.Linear(16, 256), nn.ReLU(), nn.Linear(256, 1)).to(device)
  model = nn.parallel.DistributedDataParallel(model)
  optimizer = torch.optim.AdamW(model.parameters())
  for step in range(int(environ["STEPS"])):
      inputs = torch.randn(256, 16, device=device)
      loss = nn.functional.mse_loss(model(inputs), inputs.sin().sum(1, keepdim=True))
      loss.backward()
      optimizer.step()
      optimizer.zero_grad()
      if rank == 0 and step % 50 == 0:
          print(f"step {step}: loss {loss.item():.3f}")
  # The sums agree only if the processes shared their gradients.
  print(f"rank {rank} of {size}, on {device}: weights sum to {sum(p.sum() for p in model.parameters()):.4f}")
  distributed.destroy_process_group()
  PYTHON
  ".venv-$HOSTNAME/bin/python" -m torch.distributed.run \
    --nnodes "$SKYPILOT_NUM_NODES" --node-rank "$SKYPILOT_NODE_RANK" \
    --nproc-per-node "$((SKYPILOT_NUM_GPUS_PER_NODE > 0 ? SKYPILOT_NUM_GPUS_PER_NODE : 1))" \
    --master-addr "$(head -n1 <<< "$SKYPILOT_NODE_IPS")" --master-port 29500 "$script"
