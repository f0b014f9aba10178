# shellcheck shell=bash disable=SC2154
# Follows prelude.sh in the script that builds an environment. Each kind adds its steps.

stint_python() {
    type -P python3 || type -P python ||
        stint_fail "requirements need Python, and there is none on PATH; add its module, or use conda"
}

# stint_describe_python [layered]: prints what a virtual environment made now would depend on.
stint_describe_python() {
    local python
    python=$(stint_python) || exit
    "$python" -c 'import sys; print(sys.version, sys.prefix if sys.argv[1:] else sys.base_prefix)' "$@" >&4
}

# stint_create_conda PREFIX FILE
stint_create_conda() {
    stint_step "creating it from ${2##*/}"
    stint_find_conda ||
        stint_fail "$HOSTNAME has no conda, mamba or micromamba; put one on PATH, or add its module"
    local -x CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true
    local verb=(create)
    [[ $2 == *.yml || $2 == *.yaml ]] && verb=(env create)
    "${stint_tools[0]}" "${verb[@]}" --prefix "$1" --file "$2" || exit
}

# stint_create_venv PREFIX [layered]: a layered one also sees the active environment's packages.
stint_create_venv() {
    local python below own
    stint_step "python -m venv"
    python=$(stint_python) || exit
    "$python" -m venv --without-pip "$1" || exit
    [[ ${2-} ]] || return 0
    below=$("$python" -c 'import site; print(ascii(site.getsitepackages()))') || exit
    own=$("$1/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))') || exit
    echo "import site; list(map(site.addsitedir, $below))" >"$own/stint-base.pth"
}

# stint_pip PREFIX FOLDER NAME ARGUMENTS...: paths inside the files count from FOLDER.
stint_pip() {
    stint_step "pip install of $3"
    [[ -x $1/bin/python ]] || stint_fail "the environment has no Python; add python to its dependencies"
    "$1/bin/python" -c 'import pip' 2>/dev/null || "$1/bin/python" -m ensurepip >/dev/null || exit
    # A project that is gone is no obstacle to a rerun.
    cd "$2" 2>/dev/null || cd "$1" || exit
    "$1/bin/python" -m pip install --no-input --disable-pip-version-check "${@:4}" || exit
}

stint_need_tool() {
    stint_find_tool "$1" || stint_fail "$HOSTNAME has no $1; put it on PATH, or add its module"
}

# stint_build_uv PREFIX ROOT FOLDER [locked] OPTIONS...
stint_build_uv() {
    stint_step "uv sync"
    stint_need_tool uv
    cd "$3" || exit
    unset VIRTUAL_ENV
    local check=${4:+--locked}
    [[ " ${*:5} " == *" --"@(frozen|locked)" "* || ${UV_FROZEN-} ]] && check=
    UV_PROJECT_ENVIRONMENT=$1/venv "$stint_tool" sync ${check:+"$check"} "${@:5}" || exit
}

# stint_build_pixi PREFIX ROOT FOLDER [locked] env=NAME|task=NAME...
stint_build_pixi() {
    local wish name names=() check=${4:+--locked}
    stint_step "pixi install"
    stint_need_tool pixi
    cd "$2" || exit
    [[ ${PIXI_FROZEN-} ]] && check=
    # Frozen links to the user's own, which is often kept on another disk.
    for name in .pixi .pixi/envs .pixi/config.toml; do
        [[ ! -L $name ]] || rm "$name" || exit
    done
    mkdir -p .pixi || exit
    # The user may keep all environments elsewhere, by the path of the manifest.
    if "$stint_tool" config list 2>/dev/null | grep -q '^detached-environments'; then
        "$stint_tool" config set --local detached-environments false 2>/dev/null || exit
    fi
    [[ $check || ${PIXI_FROZEN-} ]] || "$stint_tool" lock || exit
    for wish in "${@:5}"; do
        name=
        [[ $wish == task=* ]] && name=$("$stint_tool" run --as-is --dry-run --color never "${wish#*=}" 2>&1 |
            sed -n 's/^[^(]*Pixi task ([^ ]* in \([a-z0-9-]*\)).*/\1/p')
        [[ $wish == env=* ]] && name=${wish#*=}
        # shellcheck disable=SC2206 # Names have no spaces.
        names+=(${name:-default})
    done
    for name in "${names[@]}"; do
        "$stint_tool" install ${check:+"$check"} --environment "$name" || exit
    done
    cp pixi.lock .pixi || exit
}

# stint_follow_runs PREFIX SOURCE HOOK: every Python of the environment imports the run's code in
# place of SOURCE's, whatever PYTHONPATH says. SOURCE is emptied, so old code is never imported.
stint_follow_runs() {
    local site
    stint_step "installing the import hook"
    while IFS= read -rd '' site; do
        # Python reads these files in the order of their names.
        cp "$3" "$site" && echo 'import stint_frozen' >"$site/~stint.pth" || exit
    done < <(find "$1" -path '*/lib/python*/site-packages' -type d -prune -print0)
    find "$2" -name .pixi -prune -o -type f -exec rm -f {} + || exit
}
