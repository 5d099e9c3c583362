"""Conversations that agents keep in their own files, read as a session's turns and trace."""
