# Six jobs, one for each learning rate and seed. Put in your own script.
name: sweep
labels:
  showback_cost_owner_ref:
resources:
  accelerators: {T4:1, L4:1, A10:1, A100:1, H100:1, H200:1}
max_duration: 30m  # For each job.
matrix:
  LR: [0.001, 0.01, 0.1]
  SEED: [1, 2]
run: |
  python3 - <<'PYTHON'
  import random
  from os import environ

  random.seed(environ["SEED"])
  weight = 0.0
  for step in range(200):
      x = random.gauss(0, 1)
      weight -= float(environ["LR"]) * (weight * x - 3 * x) * x
  print(f"error {abs(weight - 3):.4f}")
  PYTHON
