"""What the tests share: throwaway machines, organisations of real repos, and pinned tools."""
