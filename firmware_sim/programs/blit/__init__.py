"""Running the console's own binary, a ``.blit``, in an emulator.

``program`` is the simulator's side. The rest runs in a process of its own, ``worker``, and imports
nothing of the library, so that it starts quickly.
"""
