"""From green pull requests to merged ones, wave by wave. The remotes are the truth, and are read before each step."""
