"""A green run means that the tests ran: conftest.py lets few of them skip."""

import pytest

from tests import conftest

CASES = """
import os, pytest

@pytest.mark.public_data("present")
def test_marked_and_present(data):
    assert (data / "present").is_dir() and "CAPTION_LENS_DATA" not in os.environ

@pytest.mark.public_data("present", "absent")
def test_marked_and_absent(data): ...

def test_unmarked(data): ...

def test_own_skip():
    pytest.skip("no photos here")

@pytest.mark.skipif(True, reason="it needs Java")
def test_without_java(): ...
"""


@pytest.mark.parametrize(("ci", "may_skip"), [("", {"test_marked_and_absent", "test_without_java"}), ("true", set())])
def test_only_a_marked_check_skips_for_want_of_data_and_none_does_in_ci(pytester, monkeypatch, ci, may_skip):
    with monkeypatch.context() as patch:
        patch.setenv("CI", ci)
        patch.setenv("CAPTION_LENS_DATA", str(pytester.path))
        patch.setattr(conftest, "PUBLIC_DATA", pytester.path)
        pytester.mkdir("present")
        pytester.makeini("[pytest]\nmarkers = public_data")
        results = pytester.inline_run(pytester.makepyfile(CASES), plugins=[conftest])
    passed, skipped, failed = ({report.head_line for report in reports} for reports in results.listoutcomes())
    assert passed == {"test_marked_and_present"} and skipped == may_skip
    assert failed == {"test_marked_and_absent", "test_unmarked", "test_own_skip", "test_without_java"} - may_skip
