"""The viewer's preferences, the checks beside their buttons, and the figures that lead its overview."""

import json

from rig.hooks import HookSession

NO_NPM = {"command": r"^npm\b", "breaks": "npm install", "fine": "pnpm install"}


def say(machine, words, text, **more):
    session = HookSession(machine)
    session.start()
    session.prompt(words)
    assert not session.call("memory_remember", text=text, quote=words, **more).is_error
    return session


def test_preferences_are_listed_with_their_quotes_as_text(machine, viewer):
    assert "None yet" in viewer.get("/preferences").text
    say(machine, "never write <b> tags by hand", "Do not write bold tags.")
    page = viewer.get("/preferences")
    assert page.listed == ["Do not write bold tags."]
    assert "never write &lt;b&gt; tags by hand" in page.html


def test_one_button_drops_it_or_makes_it_a_rule_and_each_can_be_undone(machine, memory, viewer):
    say(machine, "never sign commits for me", "Do not sign commits.")
    for label, rules in (("Drop", 0), ("Make it a rule", 1)):
        done = viewer.press(viewer.get("/preferences"), label)
        assert (memory.preferences(), len(memory.rules())) == ([], rules)
        viewer.press(done, "Undo")
        assert (len(memory.preferences()), memory.rules()) == (1, [])


def test_a_check_and_its_trial_stand_beside_every_button_that_approves_it(machine, memory, viewer):
    session = say(machine, "use pnpm here, not npm", "Use pnpm, not npm.", check=NO_NPM)
    for number in range(10):
        session.tool("Bash", command=f"npm run job{number}")
    rule, preference = memory.rules("pending")[0], memory.preferences()[0]
    for path in ("/inbox", "/preferences", f"/records/{rule.id}", f"/records/{preference.id}"):
        page = viewer.get(path)
        assert "10 of your last 10" in page.text and "check alarming" in page.html, path
    assert "Save and approve" not in viewer.get(f"/records/{rule.id}/edit").text


def test_a_check_that_came_after_the_page_was_loaded_is_not_approved(machine, memory, viewer):
    say(machine, "use pnpm here, not npm", "Use pnpm, not npm.")
    page = viewer.get("/preferences")
    say(machine, "again, pnpm and not npm", "Use pnpm, not npm.", check=NO_NPM)
    assert "Nothing was changed" in viewer.press(page, "Make it a rule").text
    assert memory.rules() == []


def test_a_check_that_is_added_in_the_form_waits_for_its_trial_to_be_seen(memory, viewer):
    rule = memory.propose_rule("Use pnpm, not npm.")
    assert "JSON" in viewer.post(f"/records/{rule.id}/edit", check="{npm").text
    page = viewer.post(f"/records/{rule.id}/edit", check=json.dumps(NO_NPM), then="approve")
    assert "still waits" in page.text and "Its check" in page.text and memory.rules() == []


def test_the_overview_and_status_lead_with_repeats_by_week(machine, memory, viewer, clock):
    assert "You have not had to repeat yourself" in viewer.get("/").text
    clock.advance(days=-7)
    say(machine, "never sign commits for me", "Do not sign commits.")
    port = memory.remember("The port is 3000.")
    clock.advance(days=7)
    session = say(machine, "I said no signed commits", "Do not sign commits.", again=memory.preferences()[0].id)
    session.capture(summary="Moved the port.", wrong=[port.id])
    for text in (viewer.get("/").text, machine.afterword("status").stdout):
        assert "You had to repeat yourself once this week, and not once last week." in text
        assert text.index("although the agent had been told") < text.index("Do not sign commits.") < text.index("warm")
        assert text.index("nobody has checked") < text.index("The port is 3000.")
    report = machine.json("status")
    assert [(week["sessions"], week["repeats"], week["although_told"]) for week in report["weeks"]] == [
        (1, 0, 0),
        (1, 1, 1),
    ]
    rule = memory.approve(memory.rules("pending")[0].id)
    assert [one["id"] for one in machine.json("status")["repeated_although_told"]] == [rule.id]


def test_an_agents_status_has_no_words_of_a_project_that_is_off(machine, memory):
    say(machine, "never sign commits for me", "Do not sign commits.")
    say(machine, "I said no signed commits", "Do not sign commits.", again=memory.preferences()[0].id)
    machine.afterword("off")
    elsewhere = machine.folder / "elsewhere"
    elsewhere.mkdir()
    assert "sign commits" in machine.afterword("status", "--all", cwd=elsewhere).stdout
    done = machine.afterword("status", "--all", cwd=elsewhere, CLAUDE_CODE_SESSION_ID="agent")
    assert done.returncode == 0 and "sign commits" not in done.stdout
