# Trains a small language model on a text file, on one GPU.
name: fine-tune
labels:
  showback_cost_owner_ref:
resources:
  accelerators: {T4:1, L4:1, A10:1, A100:1, H100:1, H200:1}
  use_spot: false  # It saves only at the end.
max_duration: 2h
envs:
  # For a gated model, add HF_TOKEN under secrets.
  MODEL: HuggingFaceTB/SmolLM2-135M-Instruct
  # An attached or mounted text file; else Python's own manual.
  DATA: ""
  # To keep the model, name a mounted bucket or volume.
  OUTPUT: model
  STEPS: "200"
  BATCH_SIZE: "8"
  LEARNING_RATE: "5e-5"
setup: |
  python3 -m venv .venv || ~/.local/bin/uv venv --seed --allow-existing .venv
  .venv/bin/python -m pip install --quiet torch transformers
run: |
  .venv/bin/python -u - <<'PYTHON'
  from os import environ
  from pathlib import Path
  from pydoc_data.topics import topics

  import torch
  from transformers import AutoModelForCausalLM, AutoTokenizer

  LENGTH = 128
  device = "cuda" if torch.cuda.is_available() else "cpu"
  tokenizer = AutoTokenizer.from_pretrained(environ["MODEL"])
  model = AutoModelForCausalLM.from_pretrained(environ["MODEL"]).float().to(device).train()
  text = Path(environ["DATA"]).read_text("utf-8") if environ["DATA"] else "\n".join(topics.values())
  tokens = torch.tensor(tokenizer(text, verbose=False)["input_ids"])
  windows = tokens.unfold(0, min(LENGTH, len(tokens)), 1)
  optimizer = torch.optim.AdamW(model.parameters(), lr=float(environ["LEARNING_RATE"]))
  print(f"Training on {len(tokens):,} tokens, on {device}")
  for step in range(1, int(environ["STEPS"]) + 1):
      batch = windows[torch.randint(len(windows), [int(environ["BATCH_SIZE"])])].to(device)
      loss = model(batch, labels=batch).loss
      loss.backward()
      optimizer.step()
      optimizer.zero_grad()
      print(f"step {step}: loss {loss.item():.3f}")
  model.save_pretrained(environ["OUTPUT"])
  tokenizer.save_pretrained(environ["OUTPUT"])
  print("Saved to", Path(environ["OUTPUT"]).resolve())
  PYTHON
