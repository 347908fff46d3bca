"""When a person had to say something again, was it in the agent's context already?

python benchmarks/repeats.py FILE WORK step PROJECT [PLAN] [--plans OLD_WORK]
python benchmarks/repeats.py FILE WORK sheets
python benchmarks/repeats.py FILE WORK score

FILE has `projects`, each with a `name`, its `conversations` in order (a `date`, and `turns` with prompt, reply,
activity, files and commands) and its `lessons` (text, and `first` and `repeats` as CONVERSATION.TURN, from 0).
Whoever writes the plans must read neither FILE nor WORK.
"""

import argparse
import json
import pickle
import sys
from pathlib import Path

import measure  # noqa: F401 (it puts the product and the rig on the path)

import repeats_judging as judging
from afterword.config import Settings
from repeats_player import Player

ASK = "## Run the step again with the arguments of memory_save, as JSON. The span is filled in for you."


def read_plan(source):
    try:
        plan = json.loads(sys.stdin.read() if source == "-" else Path(source).read_bytes())
    except (OSError, ValueError) as error:
        sys.exit(f"The plan could not be read, and nothing has changed: {error}")
    if not isinstance(plan, dict):
        sys.exit("A plan is a JSON object. Nothing has changed.")
    return plan


def load(folder):
    if not (folder / "player.pickle").exists():
        sys.exit(f"A step in {folder} is running or was cut short. Replay it in a new work folder, with --plans.")
    return pickle.loads((folder / "player.pickle").read_bytes())


def plans_in(folder):
    """Return each capture's plans by its name. There are two if the first was refused."""
    return json.loads((folder / "plans.json").read_bytes())


def step(project, folder, plan, recorded, model, way):
    """Save a plan, if one is given, and play on to the first capture that has no recorded one."""
    is_new = not folder.exists()
    player = Player(folder, model, way) if is_new else load(folder)
    if plan is not None and not player.waiting and not is_new:
        sys.exit("No capture is waiting for a plan.")
    plans = {} if is_new else plans_in(folder)
    (folder / "player.pickle").unlink(missing_ok=True)  # until it agrees with the store again
    player.take_over_this_process()

    def save(plan):
        plans.setdefault(player.waiting.name, []).append(plan)
        (folder / "plans.json").write_text(json.dumps(plans, indent=1))
        return player.save(plan)

    (folder / "plans.json").write_text(json.dumps(plans, indent=1))
    if plan is not None and player.waiting:
        reply = save(plan)
        print(f"## {'Refused' if reply.is_error else 'Saved'}\n{reply.text}")
    player.play(project["conversations"])
    while player.waiting and (left := recorded.get(player.waiting.name, [])[player.tries :]):
        save(left[0])
        player.play(project["conversations"])
    if not player.waiting:
        print(f"## Finished, with {len(player.saved)} captures saved and {len(player.missed)} refused twice.")
    elif plan is not None and player.tries:
        print(f"You have one more try.\n{ASK}")
    else:
        print(f"{player.show(is_whole=plan is None or is_new)}\n{ASK}")
    (folder / "player.pickle").write_bytes(pickle.dumps(player))


def finished(projects, work):
    """Yield each project that has been played to its end, with its player, its plans and the judge's folder."""
    for name, project in projects.items():
        player = load(work / name) if (work / name / "player.pickle").exists() else None
        if player and not player.waiting:
            yield project, player, plans_in(work / name), work / "judge" / name
        else:
            print(f"{name} has not been played to its end.", file=sys.stderr)


def write_sheets(project, player, plans, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name, lines in judging.sheets(project, player, plans).items():
        (folder / name).write_text("\n".join(lines) + "\n", encoding="utf-8")
        print(folder / name)


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("work", type=Path, help="the folder that holds a run")
    commands = parser.add_subparsers(dest="command", required=True)
    stepping = commands.add_parser("step", help="play a project on to its next capture")
    stepping.add_argument("project")
    stepping.add_argument("plan", nargs="?", help="a file, or -. With none, the waiting capture is shown in full")
    stepping.add_argument("--plans", type=Path, help="an earlier run's folder, whose plans are replayed")
    stepping.add_argument("--model", default=Settings().recall.model, help="the embedding model, at the first step")
    ways = "at the first step. fork: the person goes idle before leaving; hasty: they leave at once; quiet: no mod"
    stepping.add_argument("--way", choices=("fork", "hasty", "quiet"), default="fork", help=ways)
    commands.add_parser("sheets", help="write the judge's sheets")
    commands.add_parser("score", help="print the figures")
    return parser.parse_args()


def main():
    arguments = parse_arguments()
    projects = {project["name"]: project for project in json.loads(arguments.file.read_bytes())["projects"]}
    work = arguments.work.resolve()
    if arguments.command == "step":
        name = arguments.project
        if name not in projects:
            sys.exit(f"The projects are {', '.join(projects)}.")
        plan = read_plan(arguments.plan) if arguments.plan else None
        recorded = plans_in(arguments.plans / name) if arguments.plans else {}
        step(projects[name], work / name, plan, recorded, arguments.model, arguments.way)
    elif arguments.command == "sheets":
        for played in finished(projects, work):
            write_sheets(*played)
    elif tallies := {played[0]["name"]: judging.tally(*played) for played in finished(projects, work)}:
        print(judging.table(tallies))


if __name__ == "__main__":
    main()
