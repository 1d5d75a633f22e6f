"""The URL of a cluster's Redis. Nothing here connects."""

import traceback

import pytest

from vgc_multiplayer.relay import Relay

pytest.importorskip("redis")

from vgc_multiplayer.service.cluster.redis_client import address_of, client_for


@pytest.mark.parametrize(
    "url",
    [
        *("", "hunter2", "localhost:6379", "http://:hunter2@x", "redis://", "redis://:hunter2@"),
        *("redis://:hunter2@x:0", "redis://:hunter2@x:99999", "redis://:hunter2@x/one"),
        *("redis://:hunter2/x@y", "redis://hunter2:1#x@y", "redis://hunter2:1?x@y"),
        *("redis://hunter2:1/2@y", "redis://:hunter2", "redis://:[hunter2]@x", "unix://hunter2"),
        *(
            "redis://x?password=hunter2",
            "redis://x?db=hunter2",
            "redis://x?ssl_ca_certs=a",
            "rediss://x?ssl_cert_reqs=none",
        ),
    ],
)
def test_a_bad_url_is_refused_and_never_quoted(url):
    with pytest.raises(ValueError, match="bad cluster URL") as info:
        Relay(cluster=url, advertise="127.0.0.1")
    assert "hunter2" not in "".join(traceback.format_exception(info.value))


@pytest.mark.parametrize(
    ("url", "address", "expected"),
    [
        ("redis://x", "x:6379", {"password": "from the environment"}),
        (
            " REDIS://me:a%2Fb@[::1]/2\r\n",
            "[::1]:6379",
            {"db": 2, "username": "me", "password": "a/b"},
        ),
        ("redis://me@x:7/?db=3", "x:7", {"db": 3, "password": "from the environment"}),
        ("unix:///run/a%20b@c?db=4", "/run/a b@c", {"db": 4}),
        (
            "rediss://x?ssl_ca_certs=a&ssl_certfile=b&ssl_keyfile=c",
            "x:6379",
            {
                "ssl_ca_certs": "a",
                "ssl_certfile": "b",
                "ssl_keyfile": "c",
                "ssl_check_hostname": True,
            },
        ),
    ],
)
def test_each_form_is_read_and_only_its_address_is_shown(monkeypatch, url, address, expected):
    monkeypatch.setenv("VGC_REDIS_PASSWORD", "from the environment\r\n")
    client = client_for(url, 1)
    assert address_of(client) == address
    assert expected.items() <= client.get_connection_kwargs().items()
