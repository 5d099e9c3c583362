"""Per ecosystem: install a checkout's dependencies, link upstreams into it, test it and prove the links."""

from polyharness.toolchains.projects import environment_for

__all__ = ["environment_for"]
