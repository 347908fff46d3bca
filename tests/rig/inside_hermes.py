"""Runs in Hermes's own interpreter. Each line of input is a statement or an expression, and gets its value back.

With arguments, it is the `hermes` command instead.
"""

import contextvars
import json
import os
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor


def only_the_mock(event, arguments):
    """Hermes looks up model metadata as it starts."""
    is_lookup = event == "socket.getaddrinfo" and arguments[0] != "127.0.0.1"
    if is_lookup or (event == "socket.connect" and arguments[1] != ("127.0.0.1", int(os.environ.get("MOCK_PORT", 0)))):
        raise OSError("offline")


def start(session, **details):
    """What Hermes does for each agent."""
    from agent.memory_manager import MemoryManager
    from plugins.memory import load_memory_provider

    hooks.discover_plugins()
    manager, provider = MemoryManager(external_prefetch_timeout=60), load_memory_provider("afterword")
    assert provider.is_available()
    manager.add_provider(provider)
    manager.initialize_all(session, **{"platform": "cli", "warning_callback": shown.append, **details})
    return manager


def on_a_new_thread(manager, name, **details):
    """As Hermes has run hooks since its last package."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(contextvars.copy_context().run, invoke_hook, manager, name, **details).result()


sys.addaudithook(only_the_mock)
if sys.argv[1:]:
    from hermes_cli.main import main

    sys.exit(main())
from hermes_cli import plugins as hooks  # noqa: E402

invoke_hook, hooks.PluginManager.invoke_hook = hooks.PluginManager.invoke_hook, on_a_new_thread
replies = os.fdopen(os.dup(1), "w", buffering=1)
os.dup2(2, 1)
shown = []
for line in sys.stdin:
    source, values = json.loads(line)
    globals().update(values)
    try:
        try:
            code = compile(source, "<test>", "eval")
        except SyntaxError:
            code = compile(source, "<test>", "exec")
        print(json.dumps({"value": eval(code)}, default=repr), file=replies)
    except Exception:
        print(json.dumps({"error": traceback.format_exc()}), file=replies)
