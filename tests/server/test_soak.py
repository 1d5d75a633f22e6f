"""A short run of the netcode's soak. ``make soak ARGS=netcode`` is the long one."""

import pytest

from tests.soak import netcode


@pytest.mark.parametrize(("rig", "cuts"), [(netcode.VirtualRig, 150), (netcode.SocketRig, 40)])
@pytest.mark.slow
def test_nothing_is_lost_or_repeated_across_cuts(rig, cuts):
    assert f"{cuts} cuts" in netcode.soak(rig, 1, cuts)
