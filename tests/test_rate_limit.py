from vgc_multiplayer.rate_limit import TokenBucket


def test_a_burst_is_allowed_and_then_the_rate():
    bucket = TokenBucket(rate=2, burst=3)
    assert [bucket.take(10) for _ in range(5)] == [True, True, True, False, False]
    assert [bucket.take(11) for _ in range(3)] == [True, True, False]
    assert bucket.tokens(1000) == 3


def test_small_refills_add_up_to_a_whole_token():
    bucket = TokenBucket(rate=1 / 60, burst=1)
    assert [tick for tick in range(241) if bucket.take(tick)] == [0, 60, 120, 180, 240]


def test_a_charge_may_leave_a_debt_and_says_how_long_it_lasts():
    bucket = TokenBucket(rate=100, burst=100)
    assert bucket.charge(0, 100) == 0
    assert bucket.charge(0, 250) == 2.5
    assert not bucket.take(2.5)
    assert bucket.take(3, 50)


def test_a_refund_does_not_overfill_it():
    bucket = TokenBucket(rate=1, burst=2)
    bucket.take(0)
    bucket.refund(5)
    assert bucket.tokens(0) == 2


def test_time_that_runs_backward_neither_costs_nor_earns():
    bucket = TokenBucket(rate=1, burst=5)
    bucket.take(10, 4)
    assert [bucket.tokens(now) for now in (7, 10, 11)] == [1, 1, 2]
