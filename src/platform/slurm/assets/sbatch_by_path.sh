# shellcheck shell=bash disable=SC1090
# Bash reads this before a script that names sbatch by a path. A function of that name takes the call.
{
    stint_stand_in=${BASH_SOURCE[0]%/*}/sbatch
    stint_folders=$PATH:/usr/bin:/bin:
    while [[ $stint_folders ]]; do
        stint_real=${stint_folders%%:*}/sbatch
        stint_folders=${stint_folders#*:}
        if [[ $stint_real =~ ^/[[:alnum:]/._+-]+$ && -x $stint_real && $stint_real != "$stint_stand_in" ]]; then
            eval "function $stint_real { STINT_CALLED_SBATCH=$stint_real \"\$stint_stand_in\" \"\$@\"; }"
        fi
    done
    unset BASH_ENV stint_folders stint_real
} 2>/dev/null
if [[ ${STINT_BASH_ENV-} ]]; then
    export BASH_ENV=$STINT_BASH_ENV
    source "$BASH_ENV"
fi
