# voxstate run study.yaml --profile slurm
# Add your site's settings on the command line: --default-resources slurm_account=X slurm_partition=Y
executor: slurm
jobs: 100
local-cores: 2
retries: 2 # a retry requests more memory and runtime
latency-wait: 60
