import time

import pytest

from companion.gui.model.controller import Controller
from companion.traffic.decode import Types


@pytest.fixture
def open_gui(window, stack, tmp_path, monkeypatch):
    from companion.gui.companion_view import CompanionView
    from companion.gui.model.workspace import Workspace
    from support.window_driver import TYPES, Driver  # It skips the test where there is no ImGui.

    monkeypatch.chdir(tmp_path)

    def open_gui(
        endpoint=None,
        *,
        typed=False,
        records=(),
        size=CompanionView.size,
        settings=None,
        clock=time.perf_counter,
    ):
        (tmp_path / "net.py").write_text(TYPES)
        types = Types(tmp_path / "net.py", [], None) if typed else None
        controller = Controller(endpoint or "usb", types, released=not endpoint, clock=clock)
        workspace = stack.enter_context(Workspace(stack.enter_context(controller), settings))
        if records:
            workspace.live.add(records)
        gui = Driver(CompanionView(workspace), window(size), stack, monkeypatch, clock)
        gui.workspace = workspace
        gui.wait("connected to a console" if endpoint else "Take port")
        return gui

    return open_gui
