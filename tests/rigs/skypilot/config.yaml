allowed_clouds: [slurm]
jobs:
  controller:
    consolidation_mode: true
slurm:
  provision_timeout: -1  # wait in Slurm's queue for as long as it takes
  pricing:
    accelerators: {H100: 3.6}
