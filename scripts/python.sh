# shellcheck shell=sh disable=SC2034,SC2154
# Finds an interpreter for the plugin at `root`. Each function leaves its answer in `python`.

no_python="Python 3.11 or later is needed. Get it with 'brew install python', 'apt install python3 python3-venv' or from python.org."

# One that has run this plugin before, or else any that could set it up.
find_python() {
    for pointer in "$root/.runtime" "${XDG_CACHE_HOME:-$HOME/.cache}/afterword/runtime"; do
        [ -r "$pointer" ] && IFS= read -r python <"$pointer" && suits sys && return
    done
    # Debian ships Python without the part that makes virtual environments, so one that has it goes first.
    search ensurepip || search sys
}

search() {
    # A desktop app's PATH often lacks the usual places. The newest Python may not have wheels yet.
    for folder in "" /opt/homebrew/bin/ /usr/local/bin/ "$HOME/.local/bin/" "${PYENV_ROOT:-$HOME/.pyenv}"/versions/*/bin/; do
        for name in python3.13 python3.12 python3.11 python3.14 python3 python; do
            python=$(command -v "$folder$name") && suits "$1" && return
        done
    done
    python=$(uv python find --no-project '>=3.11' 2>/dev/null </dev/null) && suits "$1"
}

suits() {
    "$python" -I -S -c "import sys, $1; sys.exit(sys.version_info < (3, 11))" >/dev/null 2>&1 </dev/null
}
