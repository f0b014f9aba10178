#!/usr/bin/env bash
# Stands on PATH in front of the program of the same name. python_hook.c says when.
name=${0##*/}

skip() {
    printf 'stint: skipped "%s %s": this environment is not the run'"'"'s own\n' "$name" "$1" >&2
    exit "$2"
}

case "$name ${1-} ${2-}" in
"uv sync "* | "pixi install "* | "pixi reinstall "*) skip "$1" 0 ;;
"pixi clean "*) skip "$1" 1 ;;
"uv pip install" | "uv pip uninstall" | "uv pip sync")
    [[ ${VIRTUAL_ENV-a} != "${UV_PROJECT_ENVIRONMENT-b}" ]] || skip "$1 $2" 1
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
