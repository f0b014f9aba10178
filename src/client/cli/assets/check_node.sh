# shellcheck shell=sh
# What 'stint check' runs in place of a task. $1 is the task's program, $2 its GPUs on each node.
# No variable here stands alone in braces, where a parameter of the same name would replace it.
[ "${LOCAL_RANK:-0}" = 0 ] || exit 0
host=$(uname -n)

say() {
    printf 'stint-check\t%s\t%s\t%s\t%s\t%s\n' "${host%%.*}" "$1" "$2" "$3" "${4:-}"
}

python=$(command -v python || command -v python3)
if [ -n "$1" ] && ! command -v "$1" >/dev/null; then
    say environment failed "there is no program $1" "name its environment with conda, venv, modules or container"
elif [ -n "$python" ]; then
    say environment ok "$("$python" -V 2>&1 | head -n 1) at $python"
else
    say environment ok "ready, with no Python"
fi

[ "$2" -gt 0 ] || exit 0
if ! command -v nvidia-smi >/dev/null; then
    say gpus warning "$STINT_GPUS assigned, but there is no nvidia-smi to try them" "if they are NVIDIA GPUs, add the module that has it, or ask the administrators"
elif ! listed=$(nvidia-smi -L 2>&1); then
    say gpus failed "nvidia-smi: $(echo "$listed" | head -n 1)" "use --exclude $host, and tell the administrators"
elif count=$(echo "$listed" | grep -c -e '^GPU' -e '^ *MIG'); [ "$count" -lt "$2" ]; then
    say gpus failed "nvidia-smi lists $count of $2" "use --exclude $host, and tell the administrators"
elif case $listed in *MIG-*) least=1 ;; *) least=$2 ;; esac; # A process sees one part of MIG.
    seen=$("$python" -c 'import torch; print(torch.cuda.device_count())' 2>/dev/null) && [ "$seen" -lt "$least" ]; then
    say gpus failed "PyTorch sees $seen of $2" "install a build of PyTorch for CUDA that suits the node's driver"
else
    say gpus ok "$2 of $(echo "$listed" | sed -n '1{s/^GPU [0-9]*: //;s/ (UUID.*//;p;}')${seen:+, seen by PyTorch}"
fi
