"""poly destroys nothing that it cannot make again: what it deletes or overwrites in a workspace goes through here."""
