from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import frame, shake
from vgc_multiplayer.pipe.wire.decoder import WORK_LIMIT, Decoder, SerialDecoder
from vgc_multiplayer.pipe.wire.events import Garbage, Handshake, Text
from vgc_multiplayer.pipe.wire.lines import MAX_LINE


def decode(decoder, *pieces):
    found = []
    for piece in pieces:
        found += decoder.decode(piece)
        while decoder.more:
            found += decoder.decode(b"")
    return [one for item in found for one in (item if isinstance(item, list) else [item])]


def split(data, cuts):
    edges = [0, *sorted(cut % (len(data) + 1) for cut in cuts), len(data)]
    return [data[a:b] for a, b in pairwise(edges) if a < b]


def trusting():
    decoder = SerialDecoder()
    decoder.decode(shake(2))
    return decoder


lookalikes = st.sampled_from(
    [b"3", b"32", b"32BL", b"32BLUSER", shake(0), b"\0", b"\n", b"\r", b"\xff"]
)
payloads = st.lists(lookalikes | st.binary(max_size=20), max_size=6).map(b"".join)
frames = st.one_of(
    payloads.map(lambda payload: (frame(payload), payload)),
    st.integers(0, 255).map(lambda value: (shake(value), Handshake(value))),
)
lines = st.text("32BLé ax", max_size=12).map(lambda line: (f"{line}\r\n".encode(), Text(line)))
cuts = st.lists(st.integers(0, 10_000), max_size=30)


@given(st.lists(frames, max_size=12), cuts)
def test_any_split_of_a_tcp_stream_gives_the_same_frames(items, cuts):
    stream = b"".join(data for data, _ in items)
    assert decode(Decoder(), *split(stream, cuts)) == [meaning for _, meaning in items]


@given(st.lists(frames | lines | st.just((b"\0", None)), max_size=12), cuts)
def test_any_split_of_a_serial_stream_gives_the_same_frames_and_lines(items, cuts):
    stream = b"".join(data for data, _ in items)
    expected = [meaning for _, meaning in items if meaning is not None]
    assert decode(trusting(), *split(stream, cuts)) == expected


@given(st.lists(lookalikes | payloads | st.just(b"x" * 700), max_size=12).map(b"".join), cuts)
def test_even_noise_decodes_the_same_however_it_is_split(noise, cuts):
    whole = decode(SerialDecoder(), noise)
    assert decode(SerialDecoder(), *split(noise, cuts)) == whole
    assert decode(SerialDecoder(), *split(noise, range(len(noise)))) == whole


@pytest.mark.parametrize("make", [Decoder, trusting])
def test_a_trickled_message_is_not_copied_for_each_byte(make):
    decoder, data = make(), frame(bytes(65535))
    decoder.decode(data[:10])
    buffer = decoder._buffer
    for _ in range(65534):
        assert decoder.decode(b"\0") == []
    assert decoder._buffer is buffer
    assert decoder.decode(b"\0") == [[bytes(65535)]]


@pytest.mark.parametrize("unit", [frame(b""), shake(1), b"\n", b"32BL"])
def test_one_call_does_bounded_work_under_a_flood(unit):
    decoder = trusting()
    found = decoder.decode(unit * 10_000)
    assert decoder.more
    assert sum(len(item) if isinstance(item, list) else 1 for item in found) <= WORK_LIMIT


@pytest.mark.parametrize("junk", [b"G", b"\0", b"32BLERSE", b"GET / HTTP/1.1\r\n"])
def test_on_tcp_the_first_wrong_byte_is_garbage(junk):
    assert decode(Decoder(), frame(b"kept") + junk) == [b"kept", Garbage(junk)]


def test_a_frame_in_the_middle_of_a_line_leaves_both_whole():
    found = decode(trusting(), b"level 3" + frame(b"hi") + b"2 loaded\n")
    assert found == [b"hi", Text("level 32 loaded")]


def test_an_endless_line_comes_in_bounded_pieces():
    found = decode(trusting(), b"x" * (3 * MAX_LINE + 5) + b"\n")
    assert [len(text.line) for text in found] == [MAX_LINE, MAX_LINE, MAX_LINE, 5]


def test_bytes_that_are_not_utf8_are_still_text():
    assert decode(trusting(), b"caf\xe9\n") == [Text("caf\ufffd")]


def test_c4_a_stale_header_on_a_new_port_cannot_swallow_the_handshake():
    stream = b"32BLUSER\xff\xffhalf a mess" + shake(2) + frame(b"real")
    assert decode(SerialDecoder(), stream) == [Handshake(2), b"real"]


def test_c4_a_whole_stale_message_is_neither_delivered_nor_shown_as_text():
    assert decode(SerialDecoder(), frame(b"old\n") + b"booting\n") == [Text("booting")]


def test_junk_before_the_first_handshake_is_not_glued_to_the_next_line():
    found = decode(SerialDecoder(), b"AT" + shake(2) + b"ready\n")
    assert found == [Text("AT"), Handshake(2), Text("ready")]
