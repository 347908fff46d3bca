# shellcheck shell=sh disable=SC2154
# Every hook's handler. The host's own shell sources it, to save a process, with `root`, `host` and `job` set.
# It never fails. On an ordinary tool call it starts no interpreter, and neither parses nor stores the payload.

# The host complains if its payload is left unread.
finish() { exec cat >/dev/null; }

case ${AFTERWORD_DISABLE:-0} in 0) ;; *) finish ;; esac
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
        session=$(head -c 400 | sed -n 's/.*"session_id" *: *"\([^"]*\)".*/\1/p')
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

python=
for pointer in "$root/.runtime" "${XDG_CACHE_HOME:-$HOME/.cache}/afterword/runtime"; do
    [ -x "$python" ] || [ ! -r "$pointer" ] || IFS= read -r python <"$pointer"
done
if [ ! -x "$python" ]; then
    problem="its Python is missing. Run scripts/afterword install."
elif "$python" -I -X utf8 "$root/hooks/run.py" hook "$host" "$PPID" "$most_bytes" 2>/dev/null; then
    finish
else
    problem="its Python could not run it. Run afterword doctor."
fi
{ mkdir -p "$AFTERWORD_HOME" && echo "A hook failed: $problem" >"$AFTERWORD_HOME/problem"; } 2>/dev/null
[ "$job" != start ] || printf '{"systemMessage": "Afterword is not working: %s"}\n' "$problem"
finish
