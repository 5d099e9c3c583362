"""What a session has been given from outside itself."""

from polyharness.brief.budget import Section, quoted
from polyharness.handoff.attachments import attachments
from polyharness.handoff.references import references
from polyharness.session.local import short_id
from polyharness.session.state import Session


def earlier_sessions(session: Session, tokens: int) -> Section:
    items = [
        f"- {one.name} ({short_id(one.id)}): {quoted(one.summary or '', tokens // 8)}" for one in references(session)
    ]
    title = "Earlier sessions that this one builds on (`reference_session` has their diffs and traces)"
    return Section(title, items, share=0.15, keep="last", more="`poly show`")


def attached_files(session: Session) -> Section:
    items = [f"- {quoted(file.name, 40)}" for file in attachments(session)]
    return Section(
        "Attached files (read one with `poly file get NAME -o -`)", items, share=0.02, more="`poly file list`"
    )
