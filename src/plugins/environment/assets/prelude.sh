# shellcheck shell=bash disable=SC1090,SC1091
# The start of the script that prepares a node. prelude.c adds the steps. No rc file has been read.
exec {stint_fd}>&3 3>&-

stint_step() {
    printf '%s\n' "${1//$'\n'/ }" >&"$stint_fd"
    stint_current=$1
}

stint_complain() {
    printf 'stint: %s\n' "$1" >&2
    return 1
}

stint_fail() {
    stint_complain "$1"
    exit 1
}

stint_report() {
    exec "$1" internal-state >&"$stint_fd"
}

stint_path_first() {
    [[ $PATH == "$1":* ]] || export PATH=$1:$PATH
}

# Sets stint_inits to the files that may define `module`, the likeliest first.
stint_has_modules() {
    local file
    stint_inits=()
    for file in ${MODULESHOME:+"$MODULESHOME/init/bash"} \
        ${LMOD_CMD:+"${LMOD_CMD%/*/*}/init/bash"} \
        /etc/profile.d/*{lmod,modules}*.sh \
        {/usr/share,/usr/local,/opt,/opt/apps}/{lmod/lmod,Modules,modules}/init/bash; do
        [[ -r $file ]] && stint_inits+=("$file")
    done
    ((${#stint_inits[@]})) || type -P modulecmd >/dev/null
}

stint_define_module() {
    local stint_init
    stint_has_modules
    for stint_init in "${stint_inits[@]}"; do
        declare -F module >/dev/null || source "$stint_init"
    done
    if ! declare -F module >/dev/null && type -P modulecmd >/dev/null; then
        eval "$(modulecmd bash autoinit)"
    fi
    declare -F module >/dev/null ||
        stint_complain "$HOSTNAME has neither Lmod nor Environment Modules in a usual place; export MODULESHOME"
}

stint_modules() {
    local name before
    stint_step "modules: module purge"
    stint_define_module || exit
    # Sites have sticky modules, and some versions count those as a failure.
    module purge
    for name; do
        stint_step "modules: module load $name"
        before=${LOADEDMODULES-}
        module load "$name" || stint_fail "cannot load the module $name; 'module avail' lists them"
        # Environment Modules 3 exits 0 whatever happens.
        if [[ ${MODULE_VERSION-} == 3.* && ${LOADEDMODULES-} == "$before" && :$before != *:"$name"* ]]; then
            stint_fail "cannot load the module $name; 'module avail' lists them"
        fi
    done
}

# Sets stint_tools to every conda, mamba and micromamba in sight, the likeliest first.
stint_find_conda() {
    local tool
    stint_tools=()
    for tool in "$(type -P conda || :)" "${CONDA_EXE-}" "$(type -P mamba || :)" "$(type -P micromamba || :)" \
        "${MAMBA_EXE-}" {~,/opt}/{miniforge3,mambaforge,miniconda3,anaconda3,conda}/bin/conda \
        ~/{.local/bin,bin}/micromamba; do
        [[ -x $tool && " ${stint_tools[*]-} " != *" $tool "* ]] && stint_tools+=("$tool")
    done
    ((${#stint_tools[@]}))
}

stint_conda_code() {
    if [[ ${1##*/} == conda ]]; then
        "$1" shell.posix activate "$2"
    else
        "$1" shell activate --shell bash "$2"
    fi
}

# For nodes that see the environment but not the tool that made it.
stint_conda_by_hand() {
    local prefix file
    for prefix in "$1" {"${MAMBA_ROOT_PREFIX:-$HOME/micromamba}",~/.conda,~/.local/share/mamba}/envs/"$1"; do
        [[ $prefix == /* && -d $prefix/conda-meta ]] || continue
        export CONDA_PREFIX=$prefix CONDA_DEFAULT_ENV=$1
        stint_path_first "$prefix/bin"
        for file in "$prefix"/etc/conda/activate.d/*.sh; do
            [[ -r $file ]] && source "$file"
        done
        return 0
    done
    return 1
}

stint_activate_conda() {
    local tool code=
    [[ $1 != /* || -d $1/conda-meta ]] ||
        stint_complain "$HOSTNAME sees no conda environment at $1" || return
    unset VIRTUAL_ENV PYTHONHOME
    stint_find_conda
    for tool in "${stint_tools[@]}"; do
        code=$(stint_conda_code "$tool" "$1" 2>/dev/null) && break
        code=
    done
    if [[ $code ]]; then
        eval "$code"
        # If it was active at submission, conda leaves it behind whatever the modules put in front.
        stint_path_first "$CONDA_PREFIX/bin"
    elif ! stint_conda_by_hand "$1"; then
        ((${#stint_tools[@]})) ||
            stint_complain "$HOSTNAME has no conda, mamba or micromamba to find '$1' with; add its module, or give the environment's path" ||
            return
        stint_conda_code "${stint_tools[0]}" "$1" >/dev/null
        stint_complain "cannot activate the conda environment '$1'; check its name, or give its path"
    fi
}

stint_conda() {
    stint_step "conda: activating ${1##*/}"
    stint_activate_conda "$1" || exit
}

stint_use_venv() {
    [[ -x $1/bin/python ]] ||
        stint_fail "$HOSTNAME cannot run $1/bin/python; the folder and the Python that made it must both be visible there"
    unset PYTHONHOME
    export VIRTUAL_ENV=$1
    stint_path_first "$1/bin"
}

stint_venv() {
    stint_step "venv: activating ${1##*/}"
    # People add their own lines to it. It names the old place if the folder has been moved.
    [[ -r $1/bin/activate ]] && source "$1/bin/activate"
    stint_use_venv "$1"
}

# stint_built conda|venv PREFIX
stint_built() {
    stint_step "activating the built environment"
    [[ -d $2 ]] ||
        stint_fail "$HOSTNAME cannot see $2; if it was removed, 'stint rerun' builds it again"
    if [[ $1 == conda ]]; then
        stint_conda "$2"
        export PYTHONNOUSERSITE=${PYTHONNOUSERSITE-1}
    else
        stint_use_venv "$2"
    fi
}

# Sets stint_tool to uv or pixi, from PATH or from where its installer puts it.
stint_find_tool() {
    for stint_tool in "$(type -P "$1" || :)" ~/{.local,.cargo,.pixi}/bin/"$1"; do
        [[ -x $stint_tool ]] && return
    done
    return 1
}

stint_pixi() {
    local code
    stint_step "pixi: activating $1"
    stint_find_tool pixi || stint_fail "$HOSTNAME has no pixi; put it on PATH, or add its module"
    unset VIRTUAL_ENV PYTHONHOME
    code=$(cd "$PIXI_PROJECT_ROOT" && "$stint_tool" shell-hook --shell bash --environment "$1") || exit
    source /dev/stdin <<<"$code"
    unset -f pixi
    export PYTHONNOUSERSITE=${PYTHONNOUSERSITE-1}
}

# So that `module load` and `conda activate` work in setup lines, as they do at a prompt. Neither is
# defined where it could not work, since portable lines ask `command -v` first.
# shellcheck disable=SC2317
stint_setup() {
    stint_step setup
    if ! declare -F module >/dev/null && stint_has_modules; then
        module() {
            unset -f module
            stint_define_module && module "$@"
        }
    fi
    if ! declare -F conda >/dev/null && stint_find_conda; then
        conda() {
            if [[ ${1-} != activate ]]; then
                "${stint_tools[0]}" "$@"
            elif [[ ${2-} == */* ]]; then
                stint_activate_conda "$(realpath -m -- "$2")"
            else
                stint_activate_conda "${2-base}"
            fi
        }
    fi
}

# Sets stint_names to the shell's variables, less its own and ours. It starts no process.
stint_list_variables() {
    local stint_letter stint_name IFS=$' \t\n'
    stint_names=()
    for stint_letter in {A..Z} {a..z}; do
        eval 'for stint_name in ${!'"$stint_letter"'*}; do
            case $stint_name in
            stint_* | BASH* | FUNCNAME | PIPESTATUS | OLDPWD | PS[0-4] | COLUMNS | LINES | IFS) ;;
            *) stint_names+=("$stint_name") ;;
            esac
        done'
    done
}

stint_note_variables() {
    local stint_names
    stint_list_variables
    printf -v stint_before ' %s ' "${stint_names[@]}"
}

# Puts into the variable $1 what setup has set without export, for the shells that follow it.
stint_share_variables() {
    local stint_names stint_name stint_new=() stint_text
    stint_list_variables
    for stint_name in "${stint_names[@]}"; do
        [[ $stint_before == *" $stint_name "* ]] || stint_new+=("$stint_name")
    done
    ((${#stint_new[@]})) || return 0
    stint_text=$(
        stint_exported=$'\n'$(compgen -e)$'\n'
        for stint_name in "${stint_new[@]}"; do
            [[ $stint_exported == *$'\n'"$stint_name"$'\n'* ]] || declare -p "$stint_name"
        done
    )
    if ((${#stint_text} > 30000)); then
        stint_complain "setup has set too much for the run string to see; export what it needs" || :
    elif [[ $stint_text ]]; then
        export "$1=$stint_text"
    fi
}

# In place of `set -e`: sourced files, such as a site's, and our own functions are judged by their
# status alone, since few are written for it.
stint_is_users_line() {
    local stint_frame
    for ((stint_frame = 1; stint_frame < ${#BASH_SOURCE[@]}; stint_frame++)); do
        [[ ${BASH_SOURCE[stint_frame]} == "${BASH_SOURCE[0]}" ]] || return
        [[ ${FUNCNAME[stint_frame]} != @(stint_*|module|ml|conda) ]] || return
    done
}

# shellcheck disable=SC2154 # The trap assigns it.
trap 'stint_status=$? stint_pipe=${PIPESTATUS[1]-}
if stint_is_users_line; then
    stint_step "$stint_current: ${stint_pipe:+... | }$BASH_COMMAND"
    exit "$stint_status"
fi' ERR
