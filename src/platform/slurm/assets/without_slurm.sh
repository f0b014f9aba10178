#!/bin/bash
# Stands in for srun, scontrol, scancel and sbatch when a script runs on the local backend.

# The options of srun that take their value from the next word.
valued='^(-[AbBcCdDeGiJLmnNopqrStTwWx]|--(account|chdir|comment|constraint|container-[a-z]*'
valued+='|cpu-bind|cpu_bind|cpus-per-[a-z]*|distribution|error|exclude|export|gpu-bind|gpus'
valued+='|gpus-per-[a-z]*|gres|gres-flags|hint|input|job-name|mem|mem-bind|mem-per-[a-z]*|mpi'
valued+='|nodelist|nodes|ntasks|ntasks-per-[a-z]*|open-mode|output|partition|qos|relative|signal'
valued+='|threads-per-core|time|wait))$'

take_option() {
    local item items
    [[ $1 =~ ^(--[a-z_-]+|-.)=?(.*)$ ]] || return 0
    local name=${BASH_REMATCH[1]} value=${BASH_REMATCH[2]}
    case $name in
    -n | --ntasks) tasks=$value ;;
    --ntasks-per-node) tasks=${tasks:-$value} ;;
    -D | --chdir) cd -- "$value" || exit ;;
    -K | --kill-on-bad-exit) kills=${value:-1} ;;
    --export)
        IFS=, read -ra items <<<"$value"
        for item in "${items[@]}"; do [[ $item != *=* ]] || export "${item?}"; done
        ;;
    -o | -e | --output | --error) echo "stint: without Slurm, srun's $name goes to the log" >&2 ;;
    esac
}

run_tasks() {
    local tasks='' kills=0 worst=0 pids=() task status never
    while [[ $1 == -* && $1 != -- ]]; do
        if [[ $1 =~ $valued ]]; then take_option "$1=$2" && shift; else take_option "$1"; fi
        shift
    done
    [[ $1 != -- ]] || shift
    tasks=${tasks:-$SLURM_NTASKS}
    # For pausing without sleep, so that the tasks are the only children.
    exec {never}<> <(:)
    # shellcheck disable=SC2046 # One word for each task.
    trap 'kill -USR1 $(jobs -pr)' USR1
    trap : TERM
    set -m # Or the tasks would ignore INT.
    for ((task = 0; task < tasks; task++)); do
        SLURM_NTASKS=$tasks SLURM_PROCID=$task SLURM_LOCALID=$task \
            SLURM_STEP_NODELIST=$SLURM_NODELIST "$@" &
        pids+=($!)
    done
    set +m
    while ((${#pids[@]})); do
        for task in "${!pids[@]}"; do
            kill -0 "${pids[task]}" 2>/dev/null && continue
            wait "${pids[task]}"
            status=$?
            unset "pids[task]"
            ((status > worst && !(kills && worst))) && worst=$status
        done
        ((kills && worst)) && kill -KILL "${pids[@]}" 2>/dev/null
        ((${#pids[@]})) && read -rt 0.05 -u "$never"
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
scontrol\ requeue*) : >"$STINT_CONTINUE_FILE" && kill -TERM 0 ;;
*)
    echo "stint: this script runs without Slurm, so '${0##*/} $*' did nothing" >&2
    exit 1
    ;;
esac
