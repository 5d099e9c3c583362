_poly() {
    local candidate
    COMPREPLY=()
    while IFS= read -r candidate; do
        COMPREPLY+=("$candidate")
    done < <(command poly __complete bash "${COMP_LINE:0:COMP_POINT}" 2>/dev/null)
}

complete -o default -F _poly poly polyharness
