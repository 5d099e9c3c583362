import pytest
from hypothesis import given
from hypothesis import strategies as st

from polyharness.runner.excerpts import cut_to_failure

NOISE = [f"step {number} is fine" for number in range(300)]


def test_an_actions_log_is_cut_to_the_failed_step():
    lines = [
        "##[group]Run pip install .",
        "ERROR: a warning that was survived",
        "##[group]Run pytest",
        "##[endgroup]",
        "\x1b[31mE   assert 1 == 2\x1b[0m",
        "##[error]Process completed with exit code 1.",
        "Post job cleanup.",
    ]
    log = "\ufeff" + "".join(f"2026-01-02T03:04:05.1234567Z {line}\r\n" for line in lines)
    assert cut_to_failure(log) == "Run pytest\nE   assert 1 == 2\n##[error]Process completed with exit code 1."


def test_a_gitlab_log_is_cut_to_the_failed_command():
    lines = [
        "section_start:1:step_script\r\x1b[0K\x1b[32;1m$ npm ci\x1b[0;m",
        "\x1b[32;1m$ npm test\x1b[0;m",
        "10%\r50%\r100%",
        "not ok 1 - adds",
        "section_end:2:step_script\r\x1b[0KRunning after_script",
        "$ ./tidy",
        "ERROR: Job failed: exit code 1",
    ]
    assert cut_to_failure("\n".join(lines)) == "$ npm test\n100%\nnot ok 1 - adds"


@pytest.mark.parametrize(
    "failure",
    [
        "E   assert 1 == 2",
        "--- FAIL: TestAdd (0.00s)",
        "error[E0308]: mismatched types",
        "src/a.ts(1,2): error TS2322: Type 'string' is wrong",
        "TypeError: x is not a function",
        "thread 'add' panicked at src/lib.rs:3:5:",
        "[ERROR] AppTest.adds:12 expected:<1>",
    ],
)
def test_a_failure_deep_in_a_long_step_is_kept_with_the_end(failure):
    cut = cut_to_failure("\n".join([*NOISE, failure, *NOISE, "1 failed"])).splitlines()
    assert cut[:6] == [NOISE[0], "[296 lines left out]", *NOISE[-3:], failure]
    assert cut[-1] == "1 failed"


def test_a_log_that_names_no_failure_keeps_its_end():
    assert cut_to_failure("\n".join(NOISE), 10).splitlines() == [NOISE[0], "[290 lines left out]", *NOISE[-9:]]


@given(st.lists(st.sampled_from(["FAIL x", "$ run", "", "Running after_script", "ok"]) | st.text(), max_size=200))
def test_any_log_becomes_a_short_one(lines):
    assert len(cut_to_failure("\n".join(lines), 20).split("\n")) <= 25
