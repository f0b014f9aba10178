#!/bin/bash
# Stands in for srun, scontrol and scancel when an sbatch script runs on the local backend.

# The options of srun that take their value from the next word.
valued='^(-[AbBcCdDeGiJLmnNopqrStTwx]|--(account|chdir|constraint|container-[a-z]*|cpu-bind'
valued+='|cpu_bind|cpus-per-[a-z]*|distribution|error|exclude|export|gpu-bind|gpus|gpus-per-[a-z]*'
valued+='|gres|hint|input|job-name|mem|mem-per-[a-z]*|mpi|nodelist|nodes|ntasks|ntasks-per-[a-z]*'
valued+='|open-mode|output|partition|qos|relative|signal|threads-per-core|time|wait))$'

run_tasks() {
    local tasks=$SLURM_NTASKS worst=0 option task pid pids=()
    while [[ $1 == -* ]]; do
        option=$1
        shift
        [[ $option == -- ]] && break
        if [[ $option =~ $valued ]]; then
            option+="=$1"
            shift
        fi
        [[ $option =~ ^(-n|--ntasks|--ntasks-per-node)=?([0-9]+)$ ]] && tasks=${BASH_REMATCH[2]}
    done
    trap 'kill -USR1 "${pids[@]}"' USR1
    for ((task = 0; task < tasks; task++)); do
        SLURM_NTASKS=$tasks SLURM_PROCID=$task SLURM_LOCALID=$task \
            SLURM_STEP_NODELIST=$SLURM_NODELIST "$@" <&0 &
        pids+=($!)
    done
    for pid in "${pids[@]}"; do
        # A trapped signal ends the wait early.
        while kill -0 "$pid" 2>/dev/null; do wait "$pid"; done
        wait "$pid"
        task=$?
        ((task > worst)) && worst=$task
    done
    exit "$worst"
}

case "${0##*/} $*" in
srun*) run_tasks "$@" ;;
scontrol*show\ hostname*) echo "$SLURM_NODELIST" ;;
scontrol*show\ job*)
    printf 'JobId=%s JobName=%s\n   Command=%s\n   WorkDir=%s\n' \
        "$SLURM_JOB_ID" "$SLURM_JOB_NAME" "$STINT_SCRIPT" "$PWD"
    ;;
scontrol\ requeue*) : >"$STINT_CONTINUE_FILE" ;;
*)
    echo "stint: this script runs without Slurm, so '${0##*/} $*' did nothing" >&2
    exit 1
    ;;
esac
