# shellcheck shell=bash disable=SC2154
# Follows prelude.sh in the script that builds an environment. environment_prepare.c adds the steps.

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
