# Completion of ckptcheck(1) for bash. Verbs, options, formats and codes come from --help.

_ckptcheck_section() {
    sed -n "/^$1:/,/^\$/s/^  *//p" <<<"$2"
}

_ckptcheck() {
    local program=${1/#\~/$HOME} current=$2 previous=$3 verbs help value words listed=
    verbs=$(_ckptcheck_section Verbs "$("$program" --help 2>/dev/null)" | cut -d' ' -f1)
    if ((COMP_CWORD > 1)) && grep -qxF -- "${COMP_WORDS[1]}" <<<"$verbs"; then
        help=$("$program" "${COMP_WORDS[1]}" --help 2>/dev/null)
    else
        help=$("$program" --help 2>/dev/null)
    fi

    # bash makes three words of --option=value.
    local mark=' '
    if [[ ${COMP_WORDS[COMP_CWORD]} == = ]]; then
        mark='[ =[]*' current=
    elif [[ $previous == = ]]; then
        mark='[ =[]*' previous=${COMP_WORDS[COMP_CWORD - 2]}
    fi
    if [[ $previous =~ ^-[-a-z0-9]+$ ]]; then
        value=$(_ckptcheck_section Options "$help" |
            sed -En "s/^(-., )?($previous|$previous, --[-a-z]+)$mark([A-Z]+).*/\\3/p")
    fi

    COMPREPLY=()
    case $value in
    FORMAT) words=$(_ckptcheck_section Formats "$help") ;;
    CODE) words=$(_ckptcheck_section Codes "$help") ;;
    I) words=auto ;;
    WHEN) words='always never auto' ;;
    N | SIZE | TIME)
        compopt +o default 2>/dev/null
        return 0
        ;;
    ?*) return 0 ;;
    *)
        if [[ $current == -* ]]; then
            words=$(_ckptcheck_section Options "$help" | sed -E 's/^(-., )?(--[-a-z]+).*/\2/')
        elif ((COMP_CWORD == 1)); then
            words=$verbs
        fi
        ;;
    esac
    [[ $value && $current == *,* ]] && listed=${current%,*},
    mapfile -t COMPREPLY < <(compgen -P "$listed" -W "$words" -- "${current#"$listed"}")
    if ((COMP_CWORD == 1 && ${#COMPREPLY[@]})); then
        compopt -o filenames 2>/dev/null
        mapfile -t -O ${#COMPREPLY[@]} COMPREPLY < <(compgen -f -- "$current")
    fi
}

complete -o default -F _ckptcheck ckptcheck
