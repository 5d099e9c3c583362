function __poly_candidates
    set -l line (commandline --current-process --cut-at-cursor | string collect)
    set -l candidates (command poly __complete fish "$line" 2>/dev/null)
    if set -q candidates[1]
        printf '%s\n' $candidates
    else
        __fish_complete_path (commandline --current-token --cut-at-cursor)
    end
end

complete --command poly --command polyharness --erase
complete --command poly --command polyharness --no-files --arguments '(__poly_candidates)'
