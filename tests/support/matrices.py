"""Which tests and cases `make test` and `make test-long` run. `make test-full` runs them all."""

import re
from collections import defaultdict

import pytest

# A case with one of these parameters is left to the full suite, but for the one test that is named beside it.
KEPT_ONLY_IN = {
    **dict.fromkeys(("codex", "gemini", "opencode"), "test_an_agent_keeps_the_contract"),
    **dict.fromkeys(("yarn", "berry", "pnpm", "bun", "pip", "poetry"), "test_a_live_link_is_made_refreshed"),
    **dict.fromkeys(("npm11", "pnpm10", "pnpm11", "zsh", "fish"), None),
    **dict.fromkeys(("npm", "go", "cargo"), "test_a_live_link_is_made_refreshed|test_a_release_is_found_and_locked"),
    "gitea": r"forges/test_(merge_)?contract\.py(?!.*every_page)|test_what_one_machine_puts|test_a_stale_write",
    "s3": r"test_contract\.py",
}
# The cases of these tests are seeds, or variations on one long story. Only so many of the first ones are kept.
FIRST_CASES = {
    "test_a_random_state_arrives_exactly_in_a_fresh_clone_and_over_earlier_work": 6,
    "test_nothing_differs_silently": 3,
    "test_a_killed_run_is_finished_by_the_next": 2,
    "test_only_the_sessions_own_commits_reach_a_base_that_was_rewritten": 2,
    "test_what_was_purged_stays_out_however_the_person_caught_up": 3,
}
# The slow tests of these files take half of all the time. CI runs them after the others, with `make test-long`.
LONG = (
    r"e2e/test_(?!readme|main_job|sessions|run)",
    r"delivery/downstream/test_workflows",
    r"delivery/landing/test_(forge|rules|registries|stopped)",
    r"delivery/rollout/test_watching",
    r"ecosystems/test_contract",
    r"forges/test_(contract|merge_contract|gitea)",
    r"graph/export/test_page",
    r"handoff/test_crashes",
    r"stores/test_contract",
    r"supervisor/test_real_agents",
    r"verify/test_(cluster|evidence|links|planted_faults|units)",
)


def mark_long(items):
    for item in items:
        if item.get_closest_marker("slow") and re.match(f"tests/({'|'.join(LONG)})", item.nodeid):
            item.add_marker(pytest.mark.long)


def thin_out(items):
    """Every test keeps a case."""
    tests = defaultdict(list)
    for item in items:
        if hasattr(item, "callspec") and item.get_closest_marker("slow") and not item.get_closest_marker("exhaustive"):
            tests[item.function].append(item)
    for cases in tests.values():
        extra = list(filter(_is_extra, cases))
        later = cases[FIRST_CASES.get(cases[0].originalname, len(cases)) :]
        for case in extra[len(extra) == len(cases) :] + later:
            case.add_marker(pytest.mark.exhaustive)


def _is_extra(item):
    keepers = [KEPT_ONLY_IN[word] for word in item.callspec.id.split("-") if word in KEPT_ONLY_IN]
    return any(not (keeper and re.search(keeper, item.nodeid)) for keeper in keepers)
