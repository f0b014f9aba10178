#compdef stint
# Tab completion for stint. It works from fpath, as _stint, and when evaluated after compinit.
_stint() {
    local -a lines choices params
    local line word about result=1
    lines=("${(@f)$("${(Q)words[1]/#\~\//$HOME/}" completion --candidates -- \
        "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" 2>/dev/null)}")
    for line in "${(@)lines[2,-1]}"; do
        word=${${${line%%$'\t'*}//\\/\\\\}//:/\\:}
        about=${line#*$'\t'}
        if [[ $word == *= ]]; then
            params+=("$word${about:+:$about}")
        else
            choices+=("$word${about:+:$about}")
        fi
    done
    _describe stint choices -- params -S '' && result=0
    [[ $lines[1] == nothing ]] || compset -P '*='
    case $lines[1] in
    files) _files && result=0 ;;
    folders) _files -/ && result=0 ;;
    esac
    return result
}

if [[ $funcstack[1] == _stint ]]; then
    _stint "$@"
else
    compdef _stint stint
fi
