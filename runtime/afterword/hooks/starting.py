"""The start of a session, of a subagent, and of the context that follows a compaction."""

from contextlib import suppress

from afterword import background_sync
from afterword.bootstrap import news as set_up_news
from afterword.errors import StoreError
from afterword.hooks import notices, offers, uncaptured
from afterword.hooks.context import HookContext
from afterword.hooks.events import Answer, lines, paragraphs
from afterword.recall import briefing, host_files, unasked
from afterword.refresh import loaded_by_host, refresh
from afterword.scope import neighbours
from afterword.sessions import activity, prompts, state
from afterword.sessions.state import Session
from afterword.store import check_flags
from afterword.switch import mark_opted_out, opted_out
from afterword.text.encoding import utf16_length

_BEFORE_A_PROMPTS_FACTS = 0.65  # of the host's cap


def start(hook: HookContext) -> Answer:
    """Bring memory up to date, brief the model, and show the person what they have not seen."""
    source, workspace = hook.event.name, hook.workspace
    with hook.tracking() as tracked:
        if source == "compact":  # which may come in the middle of a guarded turn
            tracked.set(compactions=tracked.session.compactions + 1)
        else:
            tracked.lower_guard()
    may_be_a_clear = source == "startup" and not hook.host.reports_clears and hook.event.host_pid
    session = take_over(hook, "clear" if may_be_a_clear else source)
    if source == "compact":
        uncaptured.keep_digest(workspace, hook.host, session)
    elif hook.can_write:
        uncaptured.sweep(workspace, hook.host.named)
    followed, _ = refresh(workspace, "start", session=session)
    _note_what_the_host_loads(hook, session)
    if session.awaits_lineage:
        _assume_latest_is_parent(hook, session)
    briefed = _briefing(hook, session)
    clock = "" if session.awaits_lineage else briefing.clock_lines(workspace, session)
    problem = notices.latest_problem(hook)
    notice = lines(problem, *_notices(hook, session), followed)
    if workspace.home.channels.exists():
        background_sync.start(workspace.home)
    check_flags.settle(hook.db, session.id, workspace.project)
    context = paragraphs(_moved(hook), briefed, clock, problem)
    return Answer(context=paragraphs(context, _for_the_prompt(hook, session, context)), notice=notice)


def _moved(hook: HookContext) -> str:
    """Say where the session was, if a prompt briefs it because it has come from another project."""
    earlier = neighbours.visited(hook.workspace) if hook.event.typed else []
    return hook.say("notices/moved.md", earlier=earlier[0].checkout.root) if earlier else ""


def _for_the_prompt(hook: HookContext, session: Session, given: str) -> str:
    """Give a prompt that brings the briefing its own facts too, unless the host's cap may be near."""
    has_room = utf16_length(given) < hook.host.context_cap * _BEFORE_A_PROMPTS_FACTS
    if not (hook.event.typed and has_room and hook.workspace.settings.recall.on_prompt):
        return ""
    return unasked.on_prompt(hook.workspace, session, prompts.own_words(hook.event.text))


def _note_what_the_host_loads(hook: HookContext, session: Session) -> None:
    """Count the facts that the host loads from its own memory as given, so that they are not told twice."""
    loaded = loaded_by_host(hook.workspace, session.host)
    if not loaded:
        return
    given = activity.already_injected(hook.db, session)
    sizes = [(id, 0) for id in loaded if id not in given]
    with suppress(StoreError):
        activity.note_injection(hook.db, session, host_files.IN_THE_HOSTS_MEMORY, sizes)


def _assume_latest_is_parent(hook: HookContext, fork: Session) -> None:
    """Assume the usual parent until the transcript names one, so that nothing that the fork holds is injected again."""
    others = [other for other in state.latest(hook.db, hook.workspace.project, 20) if other.id != fork.id]
    if others:
        briefing.inherit(hook.workspace, max(others, key=lambda other: other.seen_at), fork)


def _briefing(hook: HookContext, session: Session) -> str:
    source, workspace, cap = hook.event.name, hook.workspace, hook.host.context_cap
    if source == "fork" or (source == "resume" and briefing.was_delivered(workspace, session)):
        return ""  # the conversation still holds the one that it was given
    text = briefing.deliver(workspace, session, cap=cap)
    if source != "compact" or not workspace.settings.recall.on_prompt:
        return text
    room = cap - briefing.RESERVE - utf16_length(text)
    return paragraphs(text, unasked.after_compaction(workspace, session, room))


def _notices(hook: HookContext, session: Session) -> list[str]:
    source = hook.event.name
    found = []
    if source != "compact":
        found.append(offers.at_a_start(hook))
        if session.is_paused:
            found.append(hook.say("notices/paused.md", still=True))
    found += [notices.unseen_changes(hook), notices.synced(hook), set_up_news.take()]
    if source == "startup":
        found.append(notices.imports_on_offer(hook))
    if hook.workspace.home.channels.exists():
        found.append(notices.corrections(hook))
    return found


def start_subagent(hook: HookContext) -> Answer:
    """Give a subagent the rules, the preferences and the facts for its task. The latest prompt may stand for that."""
    session, event, settings = hook.track(), hook.event, hook.workspace.settings.recall
    built = briefing.for_a_subagent(hook.workspace, hook.host.context_cap)
    briefing.record(hook.workspace, session, "subagent", built, hook.event.subagent)
    if hook.host.tells_subagents_before_calls:
        hook.set_flag("subagents", settings.for_subagents)
    elif settings.for_subagents and settings.on_prompt and event.subagent:
        task = event.text or "".join(activity.since(hook.db, session.id, "prompt", 0, 1))
        return Answer(context=paragraphs(built.text, unasked.on_prompt(hook.workspace, session, task, event.subagent)))
    return Answer(context=built.text)


def take_over(hook: HookContext, source: str) -> Session:
    """Give a new session what it keeps from the one before. If that cannot be written now, a later event does it."""
    if source in ("fork", "clear", "resume"):
        hook.set_flag(source, not hook.can_write)
    if source == "fork":
        return _adopt_lineage(hook)
    with hook.tracking() as tracked:
        before = state.before_a_clear(hook.db, tracked.session) if source == "clear" else None
        if before and before.is_paused:
            tracked.pause()
    return tracked.session


def _adopt_lineage(hook: HookContext) -> Session:
    """Give a fork its root's beginning, and what its parent was told or asked to keep out of memory.

    Claude Code writes a fork's transcript only after its first prompt, so this may have to be tried again.
    """
    session, home = hook.track(), hook.workspace.home
    ancestors, began = hook.host.ancestors(session)
    parent = _nearest_known(hook, ancestors)
    with hook.tracking() as tracked:
        tracked.set(awaits_lineage=began is None, began_at=min(began or session.began_at, session.began_at))
        if any(opted_out(home, id) for id in ancestors):
            tracked.keep_out_all_so_far()
            mark_opted_out(home, session.id, still_off=False)  # its transcript has a copy of theirs
        if parent:
            fork = tracked.session
            if not fork.is_paused and not fork.pauses:  # the person has neither paused nor resumed the fork itself
                tracked.set(paused_at=parent.paused_at)
            pauses = {(start, end) for start, end in (*parent.pauses, *fork.pauses)}
            tracked.set(began_at=parent.began_at, pauses=sorted(pauses))
            briefing.inherit(hook.workspace, parent, tracked.session)
    return tracked.session


def _nearest_known(hook: HookContext, ancestors: list[str]) -> Session | None:
    for id in ancestors:
        if session := state.get(hook.db, id):
            return session
    return None
