"""Runs this plugin's own copy of the code, so that its hooks, templates and code are always of one version."""

import os
import sys

root = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
if os.path.isdir(os.path.join(root, "runtime")):
    # It must come before installed packages. Until `site` has added those, the standard library can be searched first.
    sys.path.insert(len(sys.path) if sys.flags.no_site else 0, os.path.join(root, "runtime"))
else:  # a wheel has the plugin inside the package
    sys.path.append(os.path.dirname(os.path.dirname(root)))

job = sys.argv.pop(1)
if job == "hook":
    import gc

    gc.disable()  # it would only slow the imports of a process that is about to end
    from afterword.hooks import entry
    from afterword.hosts import adapter

    entry.main(adapter, *sys.argv[1:])
    sys.stdout.flush()
    os._exit(0)  # the host is waiting, and nothing is left that tearing the interpreter down would do
elif job == "after-exit":
    from afterword.hooks import uncaptured
    from afterword.hosts import adapter

    uncaptured.run_after_exit(sys.argv[1], adapter)
elif job == "sync":
    from afterword.sync import running

    running.in_the_background(int(sys.argv[1]))
elif job == "set-up":
    from afterword.bootstrap import startup

    startup.set_up()
elif job == "status":
    from afterword.bootstrap import startup

    startup.tell_status(session_starts=sys.argv[1] == "start")
elif job == "dev-python":
    from afterword.bootstrap import startup

    startup.print_dev_python()
else:
    if job == "start":  # as "cli", on an interpreter that may lack the dependencies
        from afterword.bootstrap import startup

        startup.start(sys.argv[1:])
    from afterword.cli import main

    main(prog_name="afterword")
