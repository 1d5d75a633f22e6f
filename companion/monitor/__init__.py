"""``--metrics``: the pages that ``vgc serve`` and ``vgc relay`` show their operator."""
