# Eight GPUs wherever they are cheapest, on spot if that saves money.
name: finetune
cloud: cheapest
labels:
  showback_cost_owner_ref: search/ranking
resources:
  accelerators: {A100:8, H100:8}
  memory: 320GB+
  use_spot: true
  max_hourly_cost: 40
workdir: .  # attach your project's folder
file_mounts:
  /data/train: s3://my-bucket/$DATASET
  /checkpoints:  # a spot job may start again elsewhere, so it saves its progress to a bucket
    source: s3://my-checkpoints
    mode: MOUNT
envs:
  DATASET: train-v2
secrets:
  HF_TOKEN: replace-me
setup: pip install -r requirements.txt
run: python train.py --data /data/train --resume /checkpoints
