# shellcheck shell=sh disable=SC2154
# Every hook's handler. The host's own shell sources it, to save a process, with `root`, `host` and `job` set.
# It never fails. On an ordinary tool call with no check to apply it starts no interpreter, and stores no payload.

# The host complains if its payload is left unread.
finish() { exec cat >/dev/null; }

[ -z "${ZSH_VERSION:-}" ] || emulate sh # Cursor runs a hook in the person's own shell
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
opted_out=$AFTERWORD_HOME/opted-out
session=
[ "$host" != claude-code ] || session=${CLAUDE_CODE_SESSION_ID:-}
most_bytes=

# Uses up the payload. It is read as bytes, and the first id is the host's own: a later one may be a tool's argument.
read_session() {
    [ -z "$session" ] || return 0
    session=$(LC_ALL=C grep -aoE '"(session|conversation)_id" *: *"[^"]*"')
    session=${session#*:*\"}
    session=${session%%\"*}
}

session_is_a_file_name() {
    case $session in "" | [.:-]* | *[!A-Za-z0-9_.:-]*) return 1 ;; esac
    [ ${#session} -le 128 ]
}

# Appends $2 to this session's file that ends in $1.
note() {
    session_is_a_file_name || return 0
    [ -d "$live" ] || mkdir -p "$live" 2>/dev/null
    printf %s "$2" 2>/dev/null >>"$live/$session.$1"
}

# An empty mark means that the session is off.
is_off() { [ -f "$opted_out/$session" ] && [ ! -s "$opted_out/$session" ]; }

# What follows a subagent's call would go to its parent, so it is told of a file before. The payload is left to be read.
is_a_subagents_file() {
    [ "$job" = guard ] && [ -e "$live/$session.subagents" ] || return 1
    payload=$(cat)
    exec <<EOF
$payload
EOF
    case $payload in *'"agent_id"'*'"file_path"'* | *'"agent_id"'*'"notebook_path"'*) return 0 ;; esac
    return 1
}

# shellcheck source=hooks/codex-daemon.sh
[ "$host" != codex ] || [ ! -r "$root/hooks/codex-daemon.sh" ] || . "$root/hooks/codex-daemon.sh"
case ${AFTERWORD_DISABLE:-0} in
0) ;;
duplicate) finish ;; # Afterword runs inside this agent already, and nobody has opted out
*)
    read_session
    if session_is_a_file_name; then
        [ -d "$opted_out" ] || mkdir -p "$opted_out" 2>/dev/null
        true 2>/dev/null >"$opted_out/$session"
    fi
    finish
    ;;
esac

case $job in
edit | other | failure)
    [ "$job" = failure ] || read_session
    ! is_off || finish
    if [ "$job" = edit ]; then note tally e; else note tally o; fi
    [ "$job" = failure ] || finish
    most_bytes=262144
    ;;
guard | hush)
    if [ -n "$session" ]; then set -- "$live/$session.$job"; else set -- "$live"/*."$job"; fi
    if [ ! -e "$1" ] && ! is_a_subagents_file; then
        if [ "$job" != guard ] || [ ! -e "$live/checks" ] || [ ! -r "$root/hooks/checks.sh" ]; then finish; fi
        # shellcheck source=hooks/checks.sh
        . "$root/hooks/checks.sh"
    fi
    ;;
esac

cache=${XDG_CACHE_HOME:-$HOME/.cache}/afterword
broken=
# Returns only if there is no runtime, or if it failed.
handle() {
    python=
    for pointer in "$root/.runtime" "$cache/runtime"; do
        [ -x "$python" ] || [ ! -r "$pointer" ] || IFS= read -r python <"$pointer"
    done
    [ -x "$python" ] || return 0
    "$python" -I -S -X utf8 "$root/hooks/run.py" hook "$host" "$host_pid" "$most_bytes" 2>/dev/null && {
        [ -n "$most_bytes" ] || exit 0 # it has read the whole payload
        finish
    }
    broken="its Python could not run it. Run afterword doctor."
}

# Sets a runtime up in the background, and says how that is going. Returns only if there is nothing to say.
tell_status() {
    [ -r "$root/scripts/python.sh" ] || return 0
    # shellcheck source=scripts/python.sh
    . "$root/scripts/python.sh"
    if find_python; then
        answer=$("$python" -I -X utf8 "$root/hooks/run.py" status "$job" 2>/dev/null </dev/null) || return 0
    else
        answer="{\"systemMessage\": \"Afterword is not working: $no_python\"}"
    fi
    [ -n "$answer" ] || return 0
    printf '%s\n' "$answer"
    [ "$job" != start ] || { read_session; note unbriefed ""; } # its first prompt with a runtime gets the briefing
    finish
}

if [ "$job" = start ]; then
    # After an update, the dependencies may have changed.
    # shellcheck disable=SC3013 # every sh has -nt
    [ ! -e "$root/.runtime" ] || [ "$root/pyproject.toml" -nt "$root/.runtime" ] || handle
    tell_status
    [ -n "$broken" ] || handle
    broken=${broken:-its files are damaged. Install it again.}
    printf '{"systemMessage": "Afterword is not working: %s"}\n' "$broken"
else
    handle
    case $job in event | prompt) [ ! -e "$cache/failure.untold" ] || tell_status ;; esac
fi
[ -z "$broken" ] || { mkdir -p "$AFTERWORD_HOME" && echo "A hook failed: $broken" >"$AFTERWORD_HOME/problem"; } 2>/dev/null
finish
