"""What is wrong with the installed plugin or its runtime. Looking repairs nothing."""

from afterword import __version__
from afterword.bootstrap import runtimes, staging, startup
from afterword.home import Home


def problem(home: Home) -> str:
    """One sentence, or nothing. `afterword install` puts each of these right."""
    plugin = staging.location(home)
    if not staging.is_staged(home):  # never installed, or by a marketplace, whose copy looks after itself
        failure = startup.last_failure()
        return failure and f"The plugin could not set itself up. {failure}"
    if missing := [part for part in (*staging.PARTS, "runtime/afterword") if not (plugin / part).exists()]:
        return f"The plugin in {plugin} lacks {missing[0]}."
    if not staging.is_current(plugin):
        return f"The plugin in {plugin} differs from this command's, which is version {__version__}."
    if not runtimes.is_ready(plugin):
        python = runtimes.named_by(plugin) or "none is named"
        return f"The plugin's Python ({python}) is gone or lacks its packages. {startup.last_failure()}".strip()
    return ""
