"""Runs this plugin's own copy of the code, so that its hooks, templates and code are always of one version."""

import os
import sys

sys.path.insert(0, os.path.join(os.path.dirname(os.path.dirname(os.path.abspath(__file__))), "runtime"))
job = sys.argv.pop(1)
if job == "hook":
    from afterword.hosts import hook

    hook.main(*sys.argv[1:])
    sys.stdout.flush()
    os._exit(0)  # the host is waiting, and nothing is left that tearing the interpreter down would do
elif job == "after-exit":
    from afterword.hosts import after_exit

    after_exit.main(sys.argv[1])
else:
    from afterword.cli import main

    main(prog_name="afterword")
