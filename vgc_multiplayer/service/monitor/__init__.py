"""``--metrics``: Prometheus figures and a health check. See ``docs/server.md``."""
