#!/usr/bin/env bash
# Stands on PATH in front of the program of the same name. python_hook.c says when.
name=${0##*/}

skip() {
    printf 'stint: skipped "%s %s": this environment is not the run'"'"'s own\n' "$name" "$1" >&2
    exit "$2"
}

is_below() {
    local inner outer
    inner=$(realpath -e -- "$1" 2>/dev/null) && outer=$(realpath -e -- "$2" 2>/dev/null) &&
        [[ $inner/ == "$outer"/* ]]
}

# An editable install would leave the live project's environment pointing at the run's folder.
would_repoint() {
    local folder=$PWD venv words=" $* "
    [[ $words =~ \ (-e|--editable) && ! $words =~ \ (-p|-t|--python|--system|--target|--prefix)[\ =] ]] ||
        return
    while [[ $folder && ! -d $folder/.venv ]]; do folder=${folder%/*}; done
    venv=${VIRTUAL_ENV:-$folder/.venv}
    is_below "$PWD" "${STINT_RUN_DIR-}" && is_below "$venv" "${STINT_PROJECT_DIR-}" &&
        ! is_below "$venv" "$STINT_RUN_DIR"
}

case "$name ${1-} ${2-}" in
"uv sync "* | "pixi install "* | "pixi reinstall "*) skip "$1" 0 ;;
"pixi clean "*) skip "$1" 1 ;;
"uv pip install" | "uv pip uninstall" | "uv pip sync")
    [[ ${VIRTUAL_ENV-a} != "${UV_PROJECT_ENVIRONMENT-b}" ]] || skip "$1 $2" 1
    ! would_repoint "$@" || skip "$1 $2 -e" 0
    ;;
uv* | pixi*) ;;
*)
    hook=${0%/*/*}
    [[ :${PYTHONPATH-}: == *:"$hook":* ]] || export PYTHONPATH=$hook${PYTHONPATH:+:$PYTHONPATH}
    ;;
esac

while IFS= read -r real; do
    [[ $real == */stint-python/for-* ]] || break
done < <(type -aP "$name")
exec "${real:?no $name on PATH}" "$@"
