"""The brief's sections, in order."""

from polyharness.base.text import estimate_tokens
from polyharness.brief import sections
from polyharness.brief.budget import BriefSection, fit
from polyharness.brief.news import says_something
from polyharness.brief.sections import lead_role, relations, remarks_by_repo, repo_agent_role, upstreams_of
from polyharness.config import load_config
from polyharness.memory.lessons.advice import Adviser, LessonAdvice, record_brief
from polyharness.repos.checkout_packages import CheckoutPackages
from polyharness.session.local import LocalSession
from polyharness.session.prompts import is_command
from polyharness.session.rewinds import undone_turns
from polyharness.session.state import Session
from polyharness.workspace.changes import working_trees

_LESSON_SHARE = 0.12


def build_brief(
    local: LocalSession, repo: str | None = None, *, tokens: int | None = None, task: str | None = None
) -> str:
    """For the agent of `repo`, or for the lead. With a `task`, even "", it has lessons. Nothing is logged."""
    return _compose(local, repo, tokens, task=task)[0]


def give_brief(local: LocalSession, repo: str | None = None, *, task: str = "") -> str:
    """For an agent that is about to be asked `task`. The log keeps which lessons it got, and what that cost."""
    brief, advice = _compose(local, repo, None, task=task)
    record_brief(local, repo, brief, advice)
    return brief


def _compose(
    local: LocalSession, repo: str | None, tokens: int | None, *, task: str | None
) -> tuple[str, LessonAdvice]:
    session = local.state()
    repo = repo and session.repo(repo).name
    tokens = tokens or load_config(local.home).brief_tokens
    role = repo_agent_role(session, repo) if repo else lead_role(session)
    paths = local.checkouts(session)
    packages = CheckoutPackages(local.home, paths, working_trees(paths))
    adviser = Adviser.of(local, session, repo, packages)
    advice = LessonAdvice() if task is None else adviser.on_task(task, int(tokens * _LESSON_SHARE))
    left = tokens - estimate_tokens(f"{role}\n\n\n\n{advice.text}")
    body = fit(_sections(local, session, repo, packages, left), left)
    return "\n\n".join(filter(None, (role, body, advice.text))), advice


def _sections(
    local: LocalSession, session: Session, repo: str | None, packages: CheckoutPackages, tokens: int
) -> list[BriefSection]:
    paths, trees = packages.checkouts, packages.trees or {}
    edges = relations(local.home, session, packages)
    upstreams = [session.repos[name] for name in upstreams_of(repo, edges)] if repo else []
    undone = undone_turns(session)
    standing = [turn for id, turn in session.turns.items() if id not in undone and not is_command(turn.started.prompt)]
    own_turns = [turn for turn in standing if turn.started.repo == repo]
    other_turns = [turn for turn in standing if turn.started.repo != repo and says_something(turn)]
    return [
        sections.purpose(session, tokens),
        sections.what_people_said(session, standing, repo, tokens),
        sections.rewound(session, tokens),
        *sections.notes(session, tokens),
        sections.plan(session, tokens),
        sections.earlier_sessions(session, tokens),
        sections.repo_states(session, paths, trees, remarks_by_repo(local.home, session, paths, trees, edges), repo),
        sections.broken_lines(local.home, session, paths, trees, repo),
        sections.running_services(local),
        sections.upstream_changes(upstreams, paths, trees, tokens),
        *([sections.how_to_test(local, session.repos[repo], paths.get(repo))] if repo else []),
        sections.instructions(paths.get(repo), tokens)
        if repo
        else sections.instructions_of_all(session, paths, tokens),
        sections.attached_files(session),
        sections.other_notes(session, tokens),
        sections.turns("Your earlier turns", session, own_turns, tokens, share=0.12),
        sections.turns("What other agents did", session, other_turns, tokens, share=0.05),
    ]
