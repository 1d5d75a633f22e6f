import pytest

from vgc_multiplayer.clock import StallFreeClock


def test_it_keeps_its_sources_time_while_it_is_read_often():
    times = [100.0, 100.25, 100.5, 100.5]
    clock = StallFreeClock(iter(times).__next__)
    assert [clock() for _ in times] == times
    assert clock.stalled == 0


def test_each_stall_counts_as_the_longest_gap():
    clock = StallFreeClock(longest_gap=1)
    assert [clock.convert(now) for now in (50, 80, 80.5, 90)] == [50, 51, 51.5, 52.5]
    assert clock.stalled == pytest.approx(90 - 52.5)
