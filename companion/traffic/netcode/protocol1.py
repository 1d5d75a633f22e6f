"""The three messages that only protocol 1 had. Nothing speaks it, but stored captures hold it."""

import struct

WELCOME, INPUTS, SNAPSHOT = 3, 6, 7

HEADINGS = {
    WELCOME: ("Welcome", struct.Struct("<BBBHQ"), "player ticks_per_snapshot udp_port token"),
    INPUTS: ("Inputs", struct.Struct("<BHH"), "number seen"),
    SNAPSHOT: ("Snapshot", struct.Struct("<BIHBBBB"), "tick applied match phase detail votes"),
}
"""Each kind's name, layout and fields. The game's inputs follow an ``Inputs``, oldest first, and
its whole state follows a ``Snapshot``."""
