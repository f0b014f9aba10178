# shellcheck shell=bash
# bash's wait gives the status of the last job that it names, or 0. This one fails if any job did.
# strict.c drops the comments and joins the lines, so that the script's own keep their numbers.
wait() {
    local stint_job stint_gone stint_code stint_status=0;
    if [[ $* == [-%]* ]]; then
        command wait "$@" || stint_status=$?;
        return "$stint_status";
    fi;
    if ((!$#)); then
        for stint_job in $(jobs -p); do stint_jobs[stint_job]=$BASHPID; done;
        for stint_job in "${!stint_jobs[@]}"; do
            [[ ${stint_jobs[stint_job]} != "$BASHPID" ]] || set -- "$@" "$stint_job";
        done;
    fi;
    for stint_job; do
        stint_gone=0;
        until
            kill -0 "$stint_job" 2>/dev/null || stint_gone=1;
            command wait "$stint_job" && stint_code=0 || stint_code=$?;
            ((stint_code <= 128 || stint_gone));
        do
            # A trap has run. Where -e would end the script for that, the job still has to save.
            # shellcheck disable=SC2155 # This hides the status.
            local stint_tested=$(trap - ERR; set -e; false; echo yes);
            [[ $- == *e* && ! $stint_tested ]] || ! kill -0 "$stint_job" 2>/dev/null ||
                return "$stint_code";
        done;
        unset "stint_jobs[stint_job]";
        ((!stint_code || (stint_status && stint_status != 75))) || stint_status=$stint_code;
    done;
    return "$stint_status";
};
