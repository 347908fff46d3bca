# shellcheck shell=sh disable=SC2154
# Every hook's handler. The host's own shell sources it, to save a process, with `root`, `host` and `job` set.
# It never fails. On an ordinary tool call it starts no interpreter, and neither parses nor stores the payload.

# The host complains if its payload is left unread.
finish() { exec cat >/dev/null; }

case ${AFTERWORD_DISABLE:-0} in 0) ;; *) finish ;; esac
# Cursor also runs a Claude plugin's hooks, with payloads of its own. They stand down if ours for Cursor are installed.
if [ "$host" = claude-code ] && [ -n "${CURSOR_VERSION:-}" ] && [ -z "${CLAUDE_CODE_SESSION_ID:-}" ]; then
    ! grep -qs host=cursor "$HOME/.cursor/hooks.json" || finish
    host=cursor
fi
host_pid=$PPID
[ "$host" != cursor ] || host_pid=0 # its hooks' parent may be a passing shell
umask 077
if [ -z "${AFTERWORD_HOME:-}" ]; then
    AFTERWORD_HOME=${XDG_DATA_HOME:-$HOME/.local/share}/afterword
    [ ! -d /System/Library ] || [ -n "${XDG_DATA_HOME:-}" ] || AFTERWORD_HOME="$HOME/Library/Application Support/afterword"
fi
case $AFTERWORD_HOME in \~/*) AFTERWORD_HOME=$HOME/${AFTERWORD_HOME#??} ;; esac
export AFTERWORD_HOME
live=$AFTERWORD_HOME/live
session=
[ "$host" != claude-code ] || session=${CLAUDE_CODE_SESSION_ID:-}
most_bytes=

case $job in
edit | other | failure)
    if [ -z "$session" ] && [ "$job" != failure ]; then
        session=$(head -c 400 | sed -nE 's/.*"(session|conversation)_id" *: *"([^"]*)".*/\2/p')
    fi
    case $session in
    "" | *[!A-Za-z0-9_.:-]*) ;;
    *)
        mark=o
        [ "$job" != edit ] || mark=e
        [ -d "$live" ] || mkdir -p "$live" 2>/dev/null
        printf %s "$mark" 2>/dev/null >>"$live/$session.tally"
        ;;
    esac
    [ "$job" = failure ] || finish
    most_bytes=262144
    ;;
guard | hush)
    if [ -n "$session" ]; then set -- "$live/$session.$job"; else set -- "$live"/*."$job"; fi
    [ -e "$1" ] || finish
    ;;
esac

handle() { "$python" -I -X utf8 "$root/hooks/run.py" hook "$host" "$host_pid" "$most_bytes" 2>/dev/null; }

cache=${XDG_CACHE_HOME:-$HOME/.cache}/afterword
python=
for pointer in "$root/.runtime" "$cache/runtime"; do
    [ -x "$python" ] || [ ! -r "$pointer" ] || IFS= read -r python <"$pointer"
done
broken=
if [ -x "$python" ]; then
    handle && finish
    broken="its Python could not run it. Run afterword doctor."
fi

# No runtime that works. A session's start sets one up and says so, and a set-up that fails is told once.
if [ "$job" = start ] || { [ "$job" = event ] && [ -e "$cache/failure.untold" ]; }; then
    if [ -r "$root/scripts/python.sh" ]; then
        # shellcheck source=scripts/python.sh
        . "$root/scripts/python.sh"
        if ! find_python; then
            printf '{"systemMessage": "Afterword is not working: %s"}\n' "$no_python"
            finish
        fi
        status=$("$python" -I -X utf8 "$root/hooks/run.py" status "$job" 2>/dev/null </dev/null)
        case $?:$broken:$status in
        0:*:\{*)
            printf '%s\n' "$status"
            finish
            ;;
        0::) # it found one that no pointer named
            IFS= read -r python <"$cache/runtime" && handle && finish
            ;;
        esac
    fi
    broken=${broken:-its files are damaged. Install it again.}
fi
[ -n "$broken" ] || finish
{ mkdir -p "$AFTERWORD_HOME" && echo "A hook failed: $broken" >"$AFTERWORD_HOME/problem"; } 2>/dev/null
[ "$job" != start ] || printf '{"systemMessage": "Afterword is not working: %s"}\n' "$broken"
finish
