# The command itself knows what may come next. Where it offers nothing, fish offers files.
function __sideband_offers
    set -l words (commandline --tokenize --current-process --cut-at-cursor)
    set -l current (commandline --current-token --cut-at-cursor)
    printf '%s\n' $words[2..] "$current" | $words[1] complete 2>/dev/null | string match --entire ''
end
complete --command sideband --no-files --condition '__sideband_offers >/dev/null' --arguments '(__sideband_offers)'
