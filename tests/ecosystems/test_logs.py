import pytest

from polyharness.runner.logs import log_tail


@pytest.mark.parametrize(
    "frame",
    ["    at load (node:internal/modules/loader:{}:12)", "    at /app/index.js:{}:1", "\tat a.B.run(B.java:{})"],
)
def test_a_deep_stack_does_not_push_its_error_out_of_the_tail(tmp_path, frame):
    frames = [frame.format(number) for number in range(40)]
    (tmp_path / "log").write_text("\n".join(["TypeError: no message", *frames, "  at least it ended"]))
    assert log_tail(tmp_path / "log", lines=10).splitlines() == [
        "TypeError: no message",
        *frames[:3],
        "    … 37 more frames",
        "  at least it ended",
    ]
