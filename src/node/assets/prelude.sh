# shellcheck shell=bash
# The start of the script that prepares a node. prelude.c adds the steps.
exec {stint_fd}>&3 3>&-

stint_step() {
    printf '%s\n' "${1//$'\n'/ }" >&"$stint_fd"
    stint_current=$1
}

stint_report() {
    exec "$1" internal-state >&"$stint_fd"
}

# Not `set -e`: a failure inside a sourced file or a function is that code's own business.
trap 'stint_status=$?
if [[ -z ${BASH_SOURCE[0]-} ]]; then
    stint_step "$stint_current: $BASH_COMMAND"
    exit "$stint_status"
fi' ERR
