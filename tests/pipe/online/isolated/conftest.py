import pytest

from support.namespaces import in_own_network


@pytest.fixture(autouse=True)
def _may_multicast(_plain_environment, monkeypatch):
    if not in_own_network():
        pytest.skip("runs only in the network that tests/pipe/online/test_isolated.py makes")
    monkeypatch.delenv("VGC_MDNS")
