"""Reading a metrics port."""

import contextlib
import http.client


def get(port, path, method="GET"):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=20)) as web:
        web.request(method, path)
        response = web.getresponse()
        return response.status, response.read().decode()


def scrape(port):
    """Each sample's value, by its name and labels as they are written."""
    status, text = get(port, "/metrics")
    assert status == 200
    lines = (line.rpartition(" ") for line in text.splitlines() if not line.startswith("#"))
    return {name: float(value) for name, _, value in lines}
