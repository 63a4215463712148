"""What Ray's tasks and its driver do, without Ray."""

import dataclasses

import ckptcheck
from ckptcheck.ray import _check_part, _merge


def test_merged_parts_equal_one_check_and_need_them_all(sample, damage):
    sample("tensorflow/good-checkpoint", "run")
    damage("run/ckpt-2.data-00000-of-00001", 100)
    parts = [_check_part(["run"], index, 3, {"jobs": 1}) for index in range(3)]
    merged, whole = _merge(parts, {}), ckptcheck.check("run")
    assert [finding.code for finding in merged.problems] == ["checksum"]
    assert dataclasses.replace(merged, bytes_read=whole.bytes_read) == whole
    assert _merge(parts[1:], {}).exit_status == 2
