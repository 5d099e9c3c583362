import os
from pathlib import Path
from unittest import mock

from polyharness.base.files import appending


def test_a_log_that_is_thrown_away_changes_no_modes():
    with mock.patch.object(Path, "chmod") as of_folder, mock.patch("os.fchmod") as of_file:
        with appending(Path(os.devnull)) as log:
            log.write("nothing")
        assert (of_folder.called, of_file.called) == (False, False)
