#compdef sideband
# The command itself knows what may come next.
local -a offers=(${(f)"$(print -rl -- "${(@)words[2,CURRENT-1]}" "$PREFIX" | ${~words[1]} complete 2>/dev/null)"})
offers=(${offers/$'\t'/:})
_describe sideband offers || _files
