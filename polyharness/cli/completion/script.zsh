#compdef poly polyharness

_poly() {
    local -a candidates
    candidates=(${(f)"$(command poly __complete zsh "${words[1,CURRENT-1]} $QIPREFIX$PREFIX" 2>/dev/null)"})
    compset -P '--[^=]#='
    if (( $#candidates )); then
        _describe poly candidates
    else
        _files
    fi
}

# This file is either sourced, or loaded from $fpath as the function itself.
if [[ $funcstack[1] == _poly ]]; then
    _poly "$@"
else
    compdef _poly poly polyharness
fi
