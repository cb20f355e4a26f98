#!/usr/bin/env bash
# Usage: with-slurm.sh check.sh PATH_OF_CALMING
set -euxo pipefail
run=("$1" run --profile slurm --slurm-init-seconds-before-status-checks 1)
run+=(--seconds-between-status-checks 1)
submitted() { squeue --states all --noheader --sort i --Format "$1"; }

"${run[@]}" --config preset=smoke
# Each of the four costly rules went through SLURM with a request for time, and no cheap one did.
test "$(submitted Comment:200 | cut -d _ -f 2 | sort -u | xargs)" = "evaluate fit generate notebook"
test "$(submitted TimeLimit | grep -c UNLIMITED)" = 0

# The pretend card takes a fit job, which then finds no GPU and is retried with more memory.
"${run[@]}" --retries 1 --set-resources fit:gpu=1 fit:slurm_partition=gpu \
  --config preset=smoke only=logistic &>gpu.log && exit 1
grep "JAX finds none" gpu.log
read -r first second < <(submitted Partition,tres-per-job,MinMemory |
  awk '$1 == "gpu" && $2 ~ /gpu/ { print $3 + 0 }' | xargs)
test "$second" -eq $((2 * first))
