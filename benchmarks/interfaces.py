"""What a person feels: six sessions' memory, the server's start, each command and each tool. Linux only.

python benchmarks/interfaces.py [--earlier CHECKOUT] [--facts 100 100000] [--runs 5] [--cache FOLDER]

Commands start from the plugin's `scripts/afterword`, with six servers running. A time is the median, in bare Python
starts. In brackets is the mean CPU time, the servers' included, over a bare start's. The model is the real one, which
must be downloaded. The stored vectors are random, since embedding 100,000 facts takes minutes.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from measure import ROOT, print_columns, seconds

from rig.machine import make_repository
from synthetic import Writer

SESSIONS = 6
BARE = [sys.executable, "-I", "-S", "-c", "pass"]
# Each checkout makes its own plugin and store, in its own format.
STAGE = """import sys, pathlib
from afterword.bootstrap.staging import stage
stage(pathlib.Path(sys.argv[1]))"""
FILL = """import sys, numpy, synthetic
from afterword import Memory
from afterword.index import embeddings
from afterword.vectors import OnnxEmbedder
random = numpy.random.default_rng(0)
OnnxEmbedder.embed = lambda self, texts: random.standard_normal((len(texts), self.dim), numpy.float32)
embeddings._BATCH = 20_000
with Memory.open() as memory:
    synthetic.fill_quickly(memory, int(sys.argv[1]))
    memory.reindex()"""


class Server:
    def __init__(self, process):
        self.process = process

    def call(self, method, **params):
        self.send(id=1, method=method, params=params)
        result = json.loads(self.process.stdout.readline())["result"]
        assert not result.get("isError"), result
        return result

    def send(self, **message):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=self.process.stdin, flush=True)

    def cpu(self):
        """Seconds so far, with those of the children that it has waited for."""
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        own = time.clock_gettime((~self.process.pid << 3) | 2)  # Linux's clock of a process's CPU time
        return own + (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")

    def megabytes(self):
        lines = Path(f"/proc/{self.process.pid}/smaps_rollup").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith("Pss:")) / 1024


@contextmanager
def started(command, options):
    """Yield a server, and the CPU time that it took to give its first answer."""
    with subprocess.Popen([*command, "mcp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options) as process:
        server, client = Server(process), {"name": "benchmark", "version": "1"}
        server.call("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        spent = server.cpu()
        server.send(method="notifications/initialized")
        server.call("tools/list")
        yield server, spent


def costs(action, servers=()):
    """Return an action's time, and the CPU time of its children and of these servers."""

    def cpu():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) + sum(server.cpu() for server in servers)

    before = cpu()
    return seconds(action), cpu() - before


def bare_costs():
    return map(statistics.median, zip(*(costs(partial(subprocess.run, BARE)) for _ in range(3)), strict=True))


def timed(action, servers, runs):
    """Each run is divided by bare starts next to it, since the machine's pace drifts."""
    action()
    ratios = [[own / bare for own, bare in zip(costs(action, servers), bare_costs(), strict=True)] for _ in range(runs)]
    times, cpu_times = zip(*ratios, strict=True)
    return f"{statistics.median(times):.1f} ({statistics.mean(cpu_times):.1f})"


def commands(text):
    asking = {name: lambda name=name: [name, text()] for name in ("recall", "why", "remember")}
    return asking | {name: lambda name=name: [name] for name in ("list", "brief", "status", "log")}


def tools(text):
    return {
        "memory_search": lambda: {"query": text()},
        "memory_remember": lambda: {"text": text()},
        "memory_save": lambda: {"summary": text(), "facts": [{"text": text()} for _ in range(5)]},
        "memory_list": dict,
        "memory_set_state": lambda: {"key": "notes", "body": {"text": text()}},
        "memory_get_state": lambda: {"key": "notes"},
        "memory_record_event": lambda: {"kind": "note", "body": {"text": text()}},
    }


def measure(checkout, folder, plugin, facts, runs):
    hub = os.environ.get("HF_HOME", str(Path.home() / ".cache" / "huggingface"))
    environment = {"PATH": "/usr/bin:/bin", "LANG": "C.UTF-8", "HOME": str(folder), "HF_HUB_OFFLINE": "1"}
    environment |= {"AFTERWORD_HOME": str(folder / "memory"), "HF_HOME": hub}
    options = {"env": environment, "cwd": folder / "project", "text": True}
    if not folder.exists():
        make_repository(folder / "project")
        run_in(checkout, FILL, facts, **options)
    command, text = ["sh", str(plugin / "scripts" / "afterword")], partial(Writer(time.time_ns()).sentence, 8)

    def run(arguments):
        subprocess.run([*command, *arguments()], stdin=subprocess.DEVNULL, capture_output=True, check=True, **options)

    def call(server, name, arguments):
        server.call("tools/call", name=name, arguments=arguments())

    with ExitStack() as running:
        servers, starts = [], []
        for _ in range(SESSIONS):
            server, spent = running.enter_context(started(command, options))
            starts.append(spent / list(bare_costs())[1])
            servers.append(server)
            for name in ("memory_search", "memory_save"):
                call(server, name, tools(text)[name])
        time.sleep(2)  # for the work that a server does at its start
        figures = {
            "Six sessions, proportional memory, MB": f"{sum(server.megabytes() for server in servers):.0f}",
            "The server's start to its first answer": f"({statistics.median(starts):.0f})",
        }
        for name, arguments in commands(text).items():
            figures[f"`afterword {name}`"] = timed(partial(run, arguments), servers, runs)
        for name, arguments in tools(text).items():
            figures[f"`{name}`, in the latest session"] = timed(partial(call, server, name, arguments), servers, runs)
    return figures


def run_in(checkout, script, argument, env, **options):
    path = {"PYTHONPATH": f"{checkout / 'runtime'}:{checkout / 'benchmarks'}", "PYTHONDONTWRITEBYTECODE": "1"}
    subprocess.run([sys.executable, "-c", script, str(argument)], env=env | path, check=True, **options)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--earlier", type=Path, help="a checkout to compare with")
    parser.add_argument("--facts", type=int, nargs="+", default=[100, 100_000])
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--cache", type=Path, help="to keep the stores in, for another run")
    options = parser.parse_args()
    checkouts = {"Now": ROOT} | ({"Earlier": options.earlier.resolve()} if options.earlier else {})
    columns = {}
    with tempfile.TemporaryDirectory() as scratch:
        for name, checkout in checkouts.items():
            run_in(checkout, STAGE, plugin := Path(scratch, name), {})
            for facts in options.facts:
                folder = Path(options.cache or scratch, f"{name}-{facts}").resolve()
                columns[f"{name}, {facts:,} facts"] = measure(checkout, folder, plugin, facts, options.runs)
    print_columns(columns)


if __name__ == "__main__":
    main()
