"""What each kind of agent is there to do."""

from polyharness.session.state import Session

_HISTORY = "What follows is a record, not a request: change nothing until you are asked to."


def lead_role(session: Session) -> str:
    return (
        f"# Session {session.name}\n"
        "You lead one change across the repos in this folder. Read any of them, but leave edits to their agents: "
        "`set_plan`, then `delegate` to upstream repos first, `wait`, and keep `set_summary` current. They are told "
        f"the intent and the plan. Record decisions and failed approaches with `note`. {_HISTORY}"
    )


def repo_agent_role(session: Session, repo: str) -> str:
    return (
        f"# Session {session.name}\n"
        f"You work in {repo}, one repo of a change that spans several. Edit only in this folder, by relative paths. "
        "A linked upstream is already what your tests run against: do not reinstall it or change its version range. "
        "Do not push. Record decisions and failed approaches with `note`, and end with a short account of what "
        f"changed. {_HISTORY}"
    )
