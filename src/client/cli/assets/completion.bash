# shellcheck shell=bash
# Tab completion for stint. The choices are data: they are quoted, and never evaluated.
_stint() {
    local line=${COMP_LINE:0:COMP_POINT} words paths choice
    # COMP_WORDS is also split at = and :. Without -r, a backslash keeps a space in its word.
    # shellcheck disable=SC2162
    read -a words <<<"$line"
    [[ $line == *[[:space:]] && $line != *\\? ]] && words+=("")
    local typed=${words[${#words[@]} - 1]}
    # Readline replaces only what follows the last of its own separators.
    local kept=${typed%"${typed##*[=:]}"}
    [[ $COMP_WORDBREAKS == *"${kept: -1}"* ]] || kept=

    COMPREPLY=()
    {
        read -r paths
        while IFS=$'\t' read -r choice _; do
            [[ $choice == *= ]] && compopt -o nospace
            printf -v choice %q "${choice#"$kept"}"
            COMPREPLY+=("${choice//\\,/,}")
        done
    } < <("${1/#\~\//$HOME/}" completion --candidates -- "${words[@]:1}" 2>/dev/null)
    case $paths in
    files) compopt -o default ;;
    folders) compopt -o dirnames ;;
    esac
}
complete -F _stint stint
