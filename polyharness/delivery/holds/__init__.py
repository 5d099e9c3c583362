"""An agent's fix in a rollout waits for a person if it weakens the tests or edits CI."""
