# shellcheck shell=sh disable=SC2154
# Part of hook.sh, for a tool call while some project has an approved check. It ends the hook if the call needs no
# interpreter, and otherwise leaves the payload to be read.

# runtime/afterword/store/check_flags.py keeps the files.
has_no_checks() {
    [ -e "$live/$session.unchecked" ] || return 1
    while IFS= read -r name; do
        case $payload in *"$name"*) return 1 ;; esac
    done <"$live/checks"
    return 0
}

# runtime/afterword/server/screen.py is the other end. A slot is ours if we are the one who creates its claim.
claim_a_slot() {
    for screen in "$AFTERWORD_HOME"/run/.screen-*; do
        kill -0 "${screen##*-}" || continue
        for slot in "$screen"/1 "$screen"/2 "$screen"/3 "$screen"/4; do
            true >"$slot.claim" && return
        done
    done
    return 1
}

# Succeeds only if a running server says, within a second, that the call breaks no rule.
is_passed_by_a_server() {
    set -C
    claim_a_slot || slot=
    set +C
    [ -n "$slot" ] || return 1
    sleep 1 &
    timer=$!
    {
        verdict=
        printf '%s\000' "$$" "$host" "$HOME" "${CLAUDE_PROJECT_DIR:-}" "$payload" >&3 && read -r verdict <"$slot.answer"
        kill "$timer"
        [ "$verdict" = "pass $$" ]
    } 3>"$slot.request" &
    asker=$!
    ! wait "$timer" || kill "$asker"
    wait "$asker"
}

payload=$(cat)
[ -n "$session" ] || session=$(printf %s "$payload" | { read_session && printf %s "$session"; })
if is_off || has_no_checks 2>/dev/null || is_passed_by_a_server >/dev/null 2>&1; then exit 0; fi
exec <<EOF
$payload
EOF
