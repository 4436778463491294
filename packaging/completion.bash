# shellcheck shell=bash
# The command itself knows what may come next. Where it offers nothing, bash offers files.
_sideband() {
    mapfile -t COMPREPLY < <(printf '%s\n' "${COMP_WORDS[@]:1:COMP_CWORD}" |
        "${1/#\~\//$HOME/}" complete 2>/dev/null | cut -f1)
}
complete -o default -F _sideband sideband
