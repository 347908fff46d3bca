# shellcheck shell=sh disable=SC2034,SC2154
# Finds an interpreter for the plugin at `root`. Each function leaves its answer in `python`.

no_python="Python 3.11 or later is needed. Get it with 'brew install python@3.13', 'uv python install 3.13', 'apt install python3 python3-venv' or from python.org."
native_windows=
case $(uname -s 2>/dev/null) in MINGW* | MSYS* | CYGWIN*)
    native_windows=1
    no_python="Native Windows is not supported, so WSL2 is needed. Run 'wsl --install', then install your agent and Afterword inside it."
    ;;
esac

# One that has run this plugin before, or else any that could set it up.
find_python() {
    [ -z "$native_windows" ] || return
    for pointer in "$root/.runtime" "${XDG_CACHE_HOME:-$HOME/.cache}/afterword/runtime"; do
        [ -r "$pointer" ] && IFS= read -r python <"$pointer" && suits sys && return
    done
    # Debian ships Python without the part that makes virtual environments, so one that has it goes first.
    search ensurepip || search sys
}

# Has uv download one, if uv is here and its settings allow that.
fetch_python() {
    [ -z "$native_windows" ] && command -v uv >/dev/null || return
    (cd / && uv run --no-project --python 3.13 python -c '' >/dev/null </dev/null) && find_python
}

# Finds the best one that has the module named. The newest Python may not have wheels yet.
search() {
    for name in python3.13 python3.12 python3.11 python3.14 python3 python python3.15; do
        # A desktop app's PATH often lacks the usual places.
        for folder in "" /opt/homebrew/bin/ /usr/local/bin/ "$HOME/.local/bin/" "${PYENV_ROOT:-$HOME/.pyenv}"/versions/*/bin/; do
            python=$(command -v "$folder$name") && suits "$1" && return
        done
    done
    for name in 3.13 '>=3.11'; do
        python=$(uv python find --no-project "$name" 2>/dev/null </dev/null) && suits "$1" && return
    done
    return 1
}

suits() {
    "$python" -I -S -c "import sys, $1; sys.exit(sys.version_info < (3, 11))" >/dev/null 2>&1 </dev/null
}
