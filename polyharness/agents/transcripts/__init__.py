"""Conversations that agents keep in their own files, read as a session's turns and trace."""

from polyharness.agents.transcripts.reader import Transcript
from polyharness.agents.transcripts.registry import READERS, find_transcripts, read_transcript

__all__ = ["READERS", "Transcript", "find_transcripts", "read_transcript"]
