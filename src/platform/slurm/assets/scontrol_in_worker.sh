#!/bin/sh
# Stands in front of scontrol in a worker, where a requeue of the job would take other runs along,
# and in for it in a container that has none.
case "${1-} ${2-}" in
"requeue $SLURM_JOB_ID" | "requeue ${SLURM_ARRAY_JOB_ID-}_${SLURM_ARRAY_TASK_ID-}")
    : >"$STINT_CONTINUE_FILE" || exit
    trap '' TERM
    kill -s TERM 0
    exit 0
    ;;
esac

IFS=:
for folder in $PATH; do
    case $folder in
    */stint-python/for-*) ;;
    *) [ ! -x "$folder/scontrol" ] || exec "$folder/scontrol" "$@" ;;
    esac
done
echo "scontrol: not found" >&2
exit 127
