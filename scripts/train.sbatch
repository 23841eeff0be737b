#!/usr/bin/env bash
# Train on two machines under Slurm: sbatch scripts/train.sbatch train_recog data=/shared/s out=/shared/r
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=16
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@180
#SBATCH --requeue
#SBATCH --open-mode=append
set -u
command=$1
shift

first=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
srun .venv/bin/torchrun --nnodes "$SLURM_NNODES" --nproc-per-node gpu \
    --rdzv-backend c10d --rdzv-id "$SLURM_JOB_ID" --rdzv-endpoint "$first:29500" -m "diffpalm.$command" "$@" &
step=$!

# Near the time limit, let the ranks save their checkpoint. The same command then carries on.
trap 'scancel --signal=TERM "$SLURM_JOB_ID"; wait "$step"; scontrol requeue "$SLURM_JOB_ID"' USR1
wait "$step"
