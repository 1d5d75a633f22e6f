"""Our own netcode, decoded from what its real sessions say to each other."""

import csv
import io
import json

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import companion
from companion.cli import vgc
from companion.traffic.capture import Record
from companion.traffic.decode import Types, decode, schema_of
from companion.traffic.netcode.headings import HEADINGS
from companion.traffic.selection import Selection
from support import DATA
from vgc_multiplayer.messages.decoded import Decoded
from vgc_multiplayer.messages.layout import layout_of
from vgc_multiplayer.netcode import Session, protocol
from vgc_multiplayer.netcode.protocol import Kind

SWARM = DATA / "swarm.py"
TYPES = Types(SWARM, [], None)
MANY = """
from typing import Annotated
from vgc_multiplayer.messages import Message, Size, u8, u16
from vgc_multiplayer.netcode import Rules

class Input(Message):
    unused: u8 = 0

class State(Message):
    cells: Annotated[list[u16], Size(200)]

def step(state):
    state.cells = [cell + 257 for cell in state.cells]

RULES = Rules(name="many", state=State, input=Input, start=lambda seed: State([0] * 200),
              move=lambda state, player, intent: None, step=step)
"""


def play(rules, intent, command=None):
    """Return the records of a match as its guest saw it, and every state that the guest had."""
    records, states, queues = [], [], {"in": [], "out": []}
    host = Session(rules, queues["in"].append, 0.0, prefer_host=True, seed=1)
    guest = Session(rules, queues["out"].append, 0.0, seed=2, name="ada")
    for frame in range(260):
        now = frame / 60
        for direction, session in (("in", guest), ("out", host)):
            while queues[direction]:
                records.append(Record(now, "message", direction, queues[direction].pop(0)))
                session.receive(records[-1].data, now)
                if session is guest and guest.state is not None:
                    states.append(Decoded(guest.state, 0).fields)
            session.update(now, lambda state, player: intent)
        if command and frame == 230:
            guest.command(command)
    return records, states


def saved(tmp_path, records):
    (tmp_path / "c").write_text("".join(record.to_json() + "\n" for record in records))
    return tmp_path / "c"


def show(*arguments):
    result = CliRunner().invoke(vgc, ["show", *map(str, arguments)])
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture(scope="module")
def swarm():
    rules = TYPES.rules
    return play(rules, rules.input(push=3), rules.commands[0](bug=7))


@pytest.mark.parametrize("kind", Kind, ids=lambda kind: kind.name)
def test_every_kind_of_message_is_decoded_by_name(kind):
    assert kind in HEADINGS, "name its fields in companion/traffic/netcode/headings.py"
    data = layout_of(HEADINGS[kind]).zero().encode()
    for types in (None, TYPES):
        decoded = decode(Record(0, "message", "in", data, extra={"netcode": True}), types)
        assert decoded.name.upper() == kind.name.replace("_", "")
        assert decoded.name in schema_of(types).types


def test_updates_give_whole_states_from_deltas_and_pieces(swarm, tmp_path):
    records, states = swarm
    read = list(companion.read_capture(saved(tmp_path, records), SWARM))

    def of_type(name):
        return [record["fields"] for record in read if record["type"] == name]

    updates = of_type("Update")
    assert of_type("Piece") and any(update["age"] for update in updates)
    assert (
        all(update["state"] in states for update in updates) and updates[-1]["state"] == states[-1]
    )
    assert [r["type"] for r in read if "data" in r["fields"]] == ["Piece"] * len(of_type("Piece"))
    assert of_type("Controls")[-1]["runs"][-1]["input"] == {"push": 3}
    assert [(f["name"], f["command"]) for f in of_type("Command")] == [("Swat", {"bug": 7})]
    assert [(f["name"], f["event"]) for f in of_type("Event")] == [("Splat", {"bug": 7})]


def test_a_deflated_update_shows_its_state(tmp_path):
    (tmp_path / "many.py").write_text(MANY)
    rules = Types(tmp_path / "many.py", [], None).rules
    records, states = play(rules, rules.input())
    read = companion.read_capture(saved(tmp_path, records), tmp_path / "many.py")
    updates = [record["fields"] for record in read if record["type"] == "Update"]
    assert sum(bool(update["flags"] & protocol.DEFLATED) for update in updates) > 10
    assert all(update["state"] in states for update in updates[-5:])
    assert all("state" in update for update in updates)


def test_a_stored_capture_of_protocol_1_gives_states_and_inputs():
    path = DATA / "capture-v1-protocol1.jsonl"
    rows = list(csv.DictReader(io.StringIO(show(path, "--types", "pong", "--csv", "Snapshot"))))
    assert rows[-1]["phase"] == "PLAYING"
    assert 0 < float(rows[-1]["state.ball.x"]) != float(rows[0]["state.ball.x"])
    assert "Inputs(" in show(path, "--types", "pong", "--filter", "inputs[0].move <= 1")


def test_names_need_no_types_but_do_need_a_hello(swarm, tmp_path):
    records = swarm[0]
    text = show(saved(tmp_path, records), "--filter", "type == Hello or phase == PLAYING")
    assert "game='swarm'" in text and "name='ada'" in text and "phase=Phase.PLAYING" in text
    afterwards = [*records[:2], Record(9, "disconnected"), *records[2:]]
    assert show(saved(tmp_path, afterwards), "--json").count('"type"') == 2


def test_a_delta_with_no_base_shows_its_bytes_and_never_a_wrong_state(swarm, tmp_path):
    read = companion.read_capture(saved(tmp_path, swarm[0][-30:]), SWARM)
    updates = [record["fields"] for record in read if record["type"] == "Update"]
    assert updates and all("data" in update and "state" not in update for update in updates)


def test_a_filtered_capture_keeps_its_states(swarm, tmp_path):
    flags = "--types", SWARM, "--json"
    thinned = show(saved(tmp_path, swarm[0]), *flags, "--filter", "t > 4.2 and state.pushed > 0")
    (tmp_path / "thinned").write_text(thinned)
    assert thinned and show(tmp_path / "thinned", *flags) == thinned
    assert json.loads(thinned.split("\n")[0])["fields"]["age"]


def test_the_users_own_types_come_first(swarm, tmp_path):
    (tmp_path / "own.py").write_text("def decode(data): return {'type': 'Mine'}")
    read = companion.read_capture(saved(tmp_path, swarm[0][:9]), tmp_path / "own.py")
    assert {record["type"] for record in read} == {"Mine"}


def test_each_field_is_in_the_schema_and_points_at_its_bytes(swarm):
    seen = {}
    for record in Selection(TYPES, None).over(swarm[0]):
        seen[decode(record, TYPES).name, record.data[0]] = record
    for record in seen.values():
        for node in decode(record, TYPES).nodes():
            assert TYPES.schema.shapes(node.path) and node.start <= node.end <= len(record.data)
    controls = seen["Controls", Kind.CONTROLS]
    *_, push = decode(controls, TYPES).nodes()
    assert controls.data[push.start : push.end] == bytes([push.value]) == b"\x03"


kinds = st.integers(0, max(Kind) + 1).map(lambda kind: bytes([kind]))
bodies = st.binary(max_size=80) | st.integers(0, 80).map(bytes)
marks = st.sampled_from([True, "zz", "0f", "0f" + "00" * 40, [1], None])


@given(st.lists(st.tuples(kinds, bodies, marks), max_size=8), st.sampled_from([None, TYPES]))
def test_no_bytes_break_the_decoder(messages, types):
    records = [Record(0, "message", "in", b"\x01" + protocol.MAGIC)]
    records += [Record(0, "message", "in", k + b, extra={"netcode": m}) for k, b, m in messages]
    for record in Selection(types, None).over(records):
        if decoded := decode(record, types):
            assert decoded.text.startswith(decoded.name) and json.dumps(decoded.fields)
            assert all(node.end <= len(record.data) for node in decoded.nodes())
