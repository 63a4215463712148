"""`older_than`."""

import time

import ckptcheck


def test_a_scrub_skips_what_has_passed_and_says_so(sample):
    path = sample("hub/good-model.safetensors", "model.safetensors")
    # A file gets its receipt only once its ctime is a tick of the clock old.
    deadline = time.monotonic() + 60
    while (report := ckptcheck.check(path, older_than=3600)).artifacts[0].last_read is None:
        assert time.monotonic() < deadline
        time.sleep(0.02)
    assert report.usable and "1 skipped" in str(report)
    assert "was not read" in report.artifacts[0].reason
    for options in {}, {"older_than": 0}, {"older_than": 3600, "listings": True}:
        assert ckptcheck.check(path, **options).artifacts[0].last_read is None
