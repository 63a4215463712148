# Completion of ckptcheck(1) for fish. Verbs, options, formats and codes come from --help.

function __ckptcheck_section
    ckptcheck $argv[2..] --help 2>/dev/null | sed -n "/^$argv[1]:/,/^\$/s/^  *//p"
end

function __ckptcheck_names
    __ckptcheck_section $argv[1] | string split ' '
end

function __ckptcheck_verb
    set -l verb (commandline -opc)[2]
    contains -- "$verb" $__ckptcheck_verbs; and echo $verb; or echo check
end

set -g __ckptcheck_verbs
for line in (__ckptcheck_section Verbs | string replace -r ' +' \t)
    set -l parts (string split \t -- $line)
    set -a __ckptcheck_verbs $parts[1]
    complete -c ckptcheck -n 'test (count (commandline -opc)) = 1' -a $parts[1] -d $parts[2]
end

for verb in $__ckptcheck_verbs
    for line in (__ckptcheck_section Options $verb)
        string match -qr -- '^(-(?<letter>.), )?--(?<name>[-a-z]+)(?<mark>\[=| )?(?<value>[A-Z]*)\S*  +(?<help>.*)' $line
        or continue
        set -l spec -l $name -d $help
        test -n "$letter"; and set -a spec -s $letter
        switch "$value"
            case FORMAT
                set -a spec -xa '(__fish_complete_list , "__ckptcheck_names Formats")'
            case CODE
                set -a spec -xa '(__fish_complete_list , "__ckptcheck_names Codes")'
            case I
                set -a spec -xa auto
            case WHEN
                set -a spec -fa 'always never auto'
            case N SIZE TIME
                set -a spec -x
            case '*'
                test "$mark" = ' ' -a -n "$value"; and set -a spec -r
        end
        complete -c ckptcheck -n "test (__ckptcheck_verb) = $verb" $spec
    end
end
