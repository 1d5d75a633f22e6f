import time

import pytest
from click.testing import CliRunner

from companion.cli import vgc
from companion.traffic.runner import Runner
from support import PATIENCE


@pytest.fixture
def doctor(monkeypatch):
    """Run ``vgc doctor``. ``finds`` has a code for each attempt, which lasts until it gets there.

    So a short timeout, which a failing attempt must sit out, is never too short for the machine.
    """

    def doctor(*arguments, finds, timeout=0.2):
        codes = iter(finds)

        class Patient(Runner):
            def __init__(self, links, *arguments, **options):
                super().__init__(links, *arguments, **options)
                (self.link,) = links.values()

            def poll_until(self, deadline, done):
                code, link = next(codes), self.link
                super().poll_until(deadline, done)
                give_up = time.perf_counter() + PATIENCE
                super().poll_until(give_up, lambda: done() or link.status.code is code)

        monkeypatch.setattr("companion.commands.doctor.Runner", Patient)
        return CliRunner().invoke(vgc, ["doctor", *arguments, "--timeout", str(timeout)])

    return doctor
