# Memory and run time are requested by the rules. docs/cluster.md says what to change for a site.
executor: slurm
jobs: 100
local-cores: 2
# Each attempt asks for as much memory and time again as the first.
retries: 2
latency-wait: 60
# The most that one job may ask for. A study that needs more is refused before it starts.
resources:
  mem_mb: 128000

# These work on any cluster, also one without an accounting database.
slurm-no-account: true
slurm-status-command: squeue
slurm-init-seconds-before-status-checks: 10

# default-resources:
#   slurm_partition: cpu
#   slurm_account: my-project

# To fit on GPUs:
# set-resources:
#   fit:
#     gpu: 1
#     slurm_partition: gpu
