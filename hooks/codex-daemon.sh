# shellcheck shell=sh disable=SC2154
# Part of hook.sh. It corrects AFTERWORD_DISABLE for a hook that Codex's shared daemon runs.
#
# Such a hook has the environment of whichever terminal started the daemon, and nothing says which terminal a session
# is in. So a start and a prompt go by the Codex terminals that are open, and a doubt turns memory off. The session's
# other hooks go by the mark that this leaves.

# `ps` does not show where a prompt begins. So one that has memory off is passed over only for what comes before any.
uses_the_daemon() {
    if [ "$1" = on ]; then
        case $2 in *"codex app-server "* | *"codex exec "* | *" --no-daemon "*) return 1 ;; esac
    else
        with_a_value='-[cmpsaC]|--(config|model|profile|sandbox|ask-for-approval|cd|add-dir|enable|disable)'
        options="( (resume|fork|-[^ ]+|($with_a_value) [^ ]+))*"
        ! printf '%s\n' "$2" | head -n 1 | LC_ALL=C grep -aqE "^[^ ]*$options (exec|app-server|--no-daemon) "
    fi
}

# Says whether each open terminal has memory on or off, and whether it is here, elsewhere, or may be anywhere.
list_terminals() {
    # Not with pgrep: on macOS it leaves out the caller's ancestors, and the terminal that started the daemon is one.
    named_codex='s/^ *([0-9]+) +codex(-(aarch64|x86_64).*)? *$/\1/p'
    for pid in $(ps -U "$(id -u)" -o pid= -o ucomm= | LC_ALL=C sed -nE "$named_codex"); do
        arguments="$(ps ww -o command= -p "$pid") "
        if [ "$arguments" = " " ] || [ "$pid" = "$PPID" ]; then continue; fi
        variables="$(ps eww -o command= -p "$pid") "
        variables=${variables#"${arguments% }"}
        case $variables in
        *" AFTERWORD_DISABLE= "* | *" AFTERWORD_DISABLE=0 "*) memory=on ;;
        *" AFTERWORD_DISABLE="*) memory=off ;;
        *) memory=on ;;
        esac
        uses_the_daemon "$memory" "$arguments" || continue
        folder=$(printf '%s\n' "$variables" | LC_ALL=C sed -nE '/ PWD=/{s/.* PWD=//; s/ ([A-Za-z_][A-Za-z0-9_]*=.*)?$//p;}')
        case $arguments in *" -C"* | *" --cd"* | *" --worktree "* | *" resume "* | *" fork "* | *" agents "*) folder= ;; esac
        # shellcheck disable=SC3013 # every sh has -ef
        if [ ! -d "$folder" ]; then place=anywhere; elif [ "$folder" -ef . ]; then place=here; else place=elsewhere; fi
        echo "$memory-$place"
    done
}

is_open() { case $terminals in *"$1"*) ;; *) return 1 ;; esac }
may_be_here() { is_open "$1-here" || is_open "$1-anywhere"; }

# A compaction is a start too, in a session that has been judged already.
is_new_session() {
    [ "$job" = start ] || return 1
    payload=$(cat)
    exec <<EOF
$payload
EOF
    case $payload in *'"source":"compact"'*) return 1 ;; esac
}

follow_the_terminals() {
    daemons_own=${AFTERWORD_DISABLE:-0}
    case $job in start | prompt) ;; *) [ "$daemons_own" != 0 ] || return 0 ;; esac
    case $(ps ww -o command= -p "$PPID" 2>/dev/null) in *" --managed-daemon"*) ;; *) return 0 ;; esac
    AFTERWORD_DISABLE=0
    case $job in start | prompt) ;; *) return 0 ;; esac

    terminals=$(list_terminals 2>/dev/null)
    is_open off- || [ "$daemons_own" != 0 ] || return 0
    why="an open Codex terminal has AFTERWORD_DISABLE. If that is another one, start this one with --no-daemon"
    if ! is_new_session; then
        # A terminal can join a session that the daemon still holds, and then there is no start.
        may_be_here off && ! may_be_here on || return 0
    elif is_open off-; then
        may_be_here off || ! is_open on-here || return 0
    else
        ! is_open on- || return 0
        why="Codex's daemon was started with AFTERWORD_DISABLE. To undo that, run: codex app-server daemon restart"
    fi
    AFTERWORD_DISABLE=1
    read_session
    [ -f "$opted_out/$session" ] || printf '{"systemMessage": "Afterword is off in this session, because %s"}\n' "$why"
}

follow_the_terminals
