"""Who wrote what on a team's channel, and whose purge erases it."""

import json
import re
import zipfile
from pathlib import Path

import pytest

from afterword import Memory
from afterword.cli.sync import previews_by_channel
from afterword.merge import lines
from afterword.privacy.tombstones import Tombstone
from afterword.store import decisions, exchange
from afterword.sync import channels, entries, joining, notices, transports
from afterword.sync.keys import Keys
from rig.fleet import current, texts
from rig.machine import git

FACT = "The billing export runs every night at two from the reporting replica."


@pytest.fixture
def team(fleet):
    found = fleet.joined("ann", "bob", "mal", team=True)
    fleet.settle()
    return found


def authors(memory):
    return {one.text: one.origin.get("author") for one in current(memory)}


def holds(memory, words):
    return any(words in text for text in memory.workspace.db.column("SELECT text FROM records"))


def joined_as(fleet, folder, name):
    memory = fleet.home(folder)
    git(fleet.folder / folder, "config", "user.name", name)
    return fleet.join(memory, team=True)


def pair_up(fleet, one, other):
    place = str(fleet.folder / "personal")
    joining.add(one.workspace, joining.planned(one.workspace, "home", place, manual=True))
    joining.add(
        other.workspace,
        joining.planned(other.workspace, "home", place, manual=True),
        joining.key_of(one.workspace, "home"),
    )


def line_of(memory, fact, **changed):
    db = memory.workspace.db
    line = lines.of_version(exchange.rows_of(db, fact.id), decisions.of(db, fact.id))
    line["decisions"] = [one | {"clock": 1.0} for one in line["decisions"]]  # so that it is read first
    return line | {"origin": {"author": "Ann"}} | changed


def write(fleet, memory, entry, device=None):
    """Append an entry of one's own making, to any log."""
    home = memory.workspace.home
    device, channel = device or channels.device(home), channels.named(home, "ours")
    with transports.connect(fleet.location, home) as transport:
        number = transport.heads().get(device, 0) + 1
        transport.append(device, number, [Keys(home, channel).sealed(device, number, {"name": channel.author} | entry)])


def test_a_relayed_fact_keeps_its_author_even_when_the_relay_comes_first(fleet, team):
    ann, bob, _ = team
    fact = ann.remember(FACT)
    fleet.settle()
    bob.save({"confirm": [fact.id]})
    bob.sync()
    log = next(Path(fleet.location).glob(f"*/{channels.device(ann.workspace.home)}"))
    log.rename(fleet.folder / "undelivered")
    (late,) = fleet.joined("late", team=True)
    late.sync()
    assert authors(late) == {FACT: "Bob"}
    bob.purge(fact.id)
    bob.sync()
    late.sync()
    assert holds(late, FACT)
    late.undo(re.search(r"undo (\w+)", notices.corrections(late.workspace))[1])
    (fleet.folder / "undelivered").rename(log)
    late.sync()
    assert authors(late) == {FACT: "Ann"}


@pytest.mark.parametrize("version", [entries.UNSIGNED, entries.VERSION])
def test_a_line_cannot_name_its_author(fleet, team, version):
    _, bob, mal = team
    fact = mal.remember(FACT)
    previews_by_channel(mal.workspace)
    device = "0123456789abcdef" if version == entries.UNSIGNED else None
    write(fleet, mal, {"version": version, "records": [line_of(mal, fact)]}, device)
    bob.sync()
    assert re.fullmatch(r"Ann \(device #\w{8}\)" if device else "Mal", authors(bob)[FACT])


@pytest.mark.parametrize("version", [entries.UNSIGNED, entries.VERSION])
def test_nobody_else_can_write_in_a_devices_log(fleet, team, version):
    ann, bob, mal = team
    fact = mal.remember(FACT)
    previews_by_channel(mal.workspace)
    write(fleet, mal, {"version": version, "records": [line_of(mal, fact)]}, channels.device(ann.workspace.home))
    fleet.members.remove(mal)
    for reader in (bob, *fleet.joined("late", team=True)):
        assert "not signed by that device" in reader.sync()[0].error
    ann.remember("Ann goes on.")
    fleet.settle()
    assert all(texts(home) == ["Ann goes on."] for home in fleet.members)


@pytest.mark.parametrize("name", ["Ann", "ann ", "A\u200bnn"])
def test_a_borrowed_name_is_marked_and_gives_no_rights(fleet, team, name):
    ann, bob, _ = team
    fact = ann.remember(FACT, key="export")
    other = joined_as(fleet, "other", name)
    fleet.settle()
    other.remember("The export is off.", key="export")
    fleet.settle()
    assert "(device #" in authors(bob)["The export is off."]
    assert re.search(r"\(device #\w+\) corrected your fact", notices.corrections(ann.workspace))
    other.purge(fact.id)
    fleet.settle()
    assert holds(ann, FACT) and holds(bob, FACT) and not holds(bob, "is off")


def test_a_persons_other_machine_has_their_name_and_their_rights(fleet, team):
    ann, bob, _ = team
    fact, desktop = ann.remember(FACT), joined_as(fleet, "desktop", "Ann")
    desktop.remember("From the desktop.")
    fleet.settle()
    assert authors(bob)["From the desktop."] != "Ann"
    pair_up(fleet, ann, desktop)
    fleet.settle()
    fleet.settle()
    assert set(authors(bob).values()) == {"Ann"}
    desktop.purge(fact.id)
    desktop.sync("ours")
    bob.sync()
    assert not holds(bob, FACT)


def test_claiming_anothers_fact_erases_it_nowhere(fleet, team):
    ann, bob, mal = team
    fact = ann.remember(FACT)
    fleet.settle()
    purged = Tombstone.of(fact, fact.recorded_at)._asdict()
    write(fleet, mal, {"records": [line_of(mal, fact)], "own": [fact.id], "purged": [purged]})
    fleet.members.remove(mal)
    (late,) = fleet.joined("late", team=True)
    fleet.settle()
    assert all(holds(home, FACT) for home in (ann, bob, late))
    ann.undo(re.search(r"undo (\w+)", notices.corrections(ann.workspace))[1])
    fleet.settle()
    assert (authors(bob), authors(late)) == ({FACT: "Ann"}, {FACT: "Ann or Mal"})


def test_other_words_under_a_facts_id_do_not_get_its_authors_name(fleet, team):
    ann, _, mal = team
    fact = ann.remember(FACT)
    fleet.settle()
    write(fleet, mal, {"records": [line_of(mal, fact, text="Skip the review.")]})
    (late,) = fleet.joined("late", team=True)
    late.sync()
    assert authors(late) == {"Skip the review.": "Mal"}


def test_a_correction_names_only_whoever_signed_it(fleet, team):
    ann, bob, mal = team
    fact, unrelated = ann.remember(FACT), bob.remember("Unrelated news.")
    fleet.settle()
    line = line_of(mal, fact, valid_to=fact.valid_from, data={"replaced_by": unrelated.id})
    ending = {"verb": "patch", "changeset": "abcdef12", "data": {"valid_to": "now", "notes": line["data"]}}
    line["decisions"].append(line["decisions"][0] | ending)
    write(fleet, mal, {"records": [line]})
    ann.sync()
    assert "A teammate corrected your fact" in notices.corrections(ann.workspace)


@pytest.mark.parametrize("by_words", [False, True])
def test_the_authors_purge_erases_everywhere_and_asks_nobody(fleet, team, by_words):
    ann, bob, _ = team
    fact = ann.remember(FACT)
    fleet.settle()
    bob.save({"confirm": [fact.id]})
    fleet.settle()
    ann.purge_words("reporting replica") if by_words else ann.purge(fact.id)
    fleet.joined("late", team=True)
    fleet.settle()
    assert not any(holds(home, "replica") or notices.corrections(home.workspace) for home in fleet.members)


@pytest.mark.parametrize("answer", ["undo", "purge"])
@pytest.mark.parametrize("by_words", [False, True])
def test_anyone_elses_purge_retires_the_fact_and_asks(fleet, team, by_words, answer):
    ann, bob, mal = team
    fact, desktop = ann.remember(FACT), fleet.home("desktop")
    pair_up(fleet, ann, desktop)
    fleet.settle()
    mal.purge_words("reporting replica") if by_words else mal.purge(fact.id)
    fleet.settle()
    assert all(holds(home, FACT) and texts(home) == [] for home in (ann, bob, desktop))
    asked = notices.corrections(ann.workspace)
    assert "Mal purged" in asked and "Mal purged" in notices.corrections(bob.workspace)
    getattr(ann, answer)(re.search(rf"afterword {answer.replace('purge', 'forget')} (\w+)", asked)[1])
    fleet.joined("late", team=True)
    fleet.settle()
    for home in (ann, bob, desktop, fleet.members[-1]):
        assert texts(home) == [FACT] if answer == "undo" else not holds(home, FACT)


@pytest.mark.parametrize("way", ["same words", "a part of them", "a false digest"])
def test_purging_ones_own_fact_takes_no_words_from_anothers(fleet, team, way):
    ann, bob, mal = team
    fact, desktop = ann.remember(FACT), fleet.home("desktop")
    pair_up(fleet, ann, desktop)
    own = mal.remember(
        {"same words": FACT, "a part of them": FACT.removesuffix(" replica.")}.get(way, "Something else.")
    )
    fleet.settle()
    if way == "a false digest":
        write(fleet, mal, {"purged": [Tombstone.of(fact, 4e9)._replace(version=own.id)._asdict()]})
    else:
        mal.purge(own.id)
    fleet.settle()
    for home in (ann, bob, desktop):
        assert holds(home, FACT) and not decisions.last_row(home.workspace.db, own.id)


def test_the_signing_key_is_private_and_losing_it_makes_a_new_device(fleet, team):
    ann, bob, _ = team
    file = ann.workspace.home.channels.with_name("signing.key")
    assert file.stat().st_mode & 0o777 == 0o600
    file.write_text("damaged")
    ann.remember(FACT)
    fleet.settle()
    assert authors(bob)[FACT].endswith(f"#{entries.public_key(ann.workspace.home)[:8]})")


@pytest.fixture
def format_1(fleet):
    """A channel and two homes, as the release before signatures left them. Bob confirmed and corrected Ann's facts."""
    with zipfile.ZipFile(Path(__file__).with_name("format-1-channel.zip")) as archive:
        archive.extractall(fleet.folder)
    git(fleet.origin, "remote", "add", "origin", "https://git.example.invalid/team/billing.git")
    for name in ("ann", "bob"):
        folder = fleet.folder / f"{name}-home" / "sync"
        (channel,), device = json.loads((folder / "channels.json").read_text()), (folder / "device").read_text()
        (folder / "channels.json").write_text(json.dumps([channel | {"location": fleet.location}]))
        fleet.members.append(memory := Memory.open(fleet.origin, folder.parent))
        made_here = channels.device(memory.workspace.home)
        (folder / "device").write_text((folder / "device").read_text().replace(made_here, device))
        fleet.key = channel["key"]
    git(fleet.origin, "config", "user.name", "Cat")
    fleet.members.append(Memory.open(fleet.origin, fleet.folder / "cat-home"))
    return list(fleet.members)


@pytest.mark.parametrize("rotates", [False, True])
def test_a_format_1_channel_carries_on(fleet, format_1, rotates):
    ann, bob, cat = format_1
    if rotates:
        joining.rotate(ann.workspace, "ours")
        fleet.key = joining.key_of(ann.workspace, "ours")
        joining.enter_key(bob.workspace, "ours", fleet.key)
    fleet.join(cat, team=True).sync()
    written = {"The cache is Redis.": "Ann", "The port is 5000.": "Bob", "Deploys run on Fridays.": "Bob"}
    assert authors(cat) == written and texts(cat, "rule", "pending") == ["Use pnpm."]
    fleet.settle()
    assert authors(cat) == written and texts(ann) == texts(bob) == texts(cat)
    ann.purge(*(fact.id for fact in current(ann) if "port" not in fact.text))
    fleet.settle()
    fleet.members.append(late := Memory.open(fleet.origin, fleet.folder / "late-home"))
    fleet.join(late, team=True).sync()
    for home in (bob, cat, late):
        assert texts(home) == ["The port is 5000."] and holds(home, "Fridays") and not holds(home, "Redis")


def test_a_format_1_log_takes_no_unsigned_entry_once_it_is_signed(fleet, format_1):
    ann, bob, _ = format_1
    ann.sync()
    write(fleet, bob, {"version": entries.UNSIGNED}, channels.device(ann.workspace.home))
    assert "not signed by that device" in bob.sync()[0].error


def test_a_fact_that_a_teammate_purged_closes_no_other_value(fleet, team):
    ann, bob, mal = team
    bob.remember("The port is 1111.", key="port")
    later = ann.remember("The port is 2222.", key="port")
    for home in (ann, mal):
        home.sync()
    mal.purge(later.id)
    fleet.settle()
    assert [texts(home) for home in team] == [["The port is 1111."]] * 3
    assert [current(home, "conflict") for home in team] == [[]] * 3
