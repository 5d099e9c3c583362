"""A checkout's exact state: its commits, its index, its files and any merge or rebase in progress."""
