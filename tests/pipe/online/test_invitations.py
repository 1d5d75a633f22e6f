"""The grammar of invitations, and doing without the extra."""

import logging
from ipaddress import IPv4Interface

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import run_python, until
from vgc_multiplayer import Code, Link
from vgc_multiplayer.extras import missing_extra
from vgc_multiplayer.pipe.transports.endpoint import Connect, Invitation, Share, parse_endpoint
from vgc_multiplayer.pipe.transports.invitation import means_an_invitation
from vgc_multiplayer.pipe.transports.online.mdns import usable_hosts


@pytest.mark.parametrize(
    "text",
    [
        "081516-034200@relay.example.org",
        "081516034200@relay.example.org:12978",
        " 081 516 - 034 200 @ relay.example.org\r\n",
        "081516\u2013034200@relay.example.org",
        "\ufeff081516\u00a0034200@relay.example.org\u200b",
    ],
)
def test_an_invitation_survives_being_passed_on(text):
    invitation = parse_endpoint(f"join:{text}")
    assert invitation == Invitation("081516", "034200", Connect("relay.example.org", 12978))
    assert str(invitation) == "081516-034200@relay.example.org"


SURROUNDINGS = [
    *["{}", "vgc join {}", "tell your friend to run: vgc join {}", "join:{}", "{} see you soon"],
    *["{},", "{}.", "{}. See you at 8", "{}...", "{}!", "{}?", "{}; ok", "{}: that one", "{}/"],
    *['"{}"', "'{}'", "\u201c{}\u201d", "\u2018{}\u2019", "\u00ab\u00a0{}\u00a0\u00bb", "({})"],
    *["[{}]", "<{}>", "`{}`", "```\n{}\n```", "**{}**", "_{}_", "~~{}~~", "||{}||", "> {}"],
    *["<mailto:{0}|{0}>", "[{0}](mailto:{0})", "{0}<mailto:{0}>", "mailto:{}", "{0}\r\n{0}"],
    *["[20:15] @ann: {} \U0001f3ae", "at 8 {} 5 minutes", "{}\u2014see you", "{} - see you"],
    *["call 44 7911 123456 or use {}", "ann@example.org says {}", "\u300c{}\u3067\u53c2\u52a0"],
    "https://example.org/game/#{}",
]


@pytest.mark.parametrize("relay", ["", "@localhost", "@my-relay.example.org", "@[::1]:9", "@h:9"])
def test_an_invitation_is_found_in_whatever_is_pasted_with_it(relay):
    invitation = f"081516-034200{relay}"
    found = {form: str(parse_endpoint(f"join:{form.format(invitation)}")) for form in SURROUNDINGS}
    assert found == dict.fromkeys(SURROUNDINGS, invitation)


@pytest.mark.parametrize(
    "text",
    [
        "081516-034200@my\u2013relay.example.org : 9000",
        "081516\u2212034200@my-relay. example. org:9000",
        "\uff1081516\u2014034200\uff20my-relay.example.org:9000",
        r"081516\-034200@my\-relay\.example\.org:9000",
        "**081516-034200**@my-relay.example.org:9000",
        "[081516-034200@my-relay.example.org](mailto:081516-034200@my-relay.example.org):9000",
        "the code is 081516-034200, so 081516-034200@my-relay.example.org:9000",
    ],
)
def test_what_a_chat_program_changes_inside_one_is_undone(text):
    assert str(parse_endpoint(f"join:{text}")) == "081516-034200@my-relay.example.org:9000"


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        *[(text, True) for text in ("1111-22", "1@h", "try 111111-22222!", "`111111-222222`")],
        *[(text, False) for text in ("", "192.168.100.200:9", "ip-192-168-100-200", "[::1]:9")],
    ],
)
def test_an_invitation_is_told_from_an_address(text, verdict):
    assert means_an_invitation(text) == verdict


def test_the_other_forms():
    assert parse_endpoint("share") == Share(None)
    assert parse_endpoint("share:[::1]:9") == Share(Connect("::1", 9))
    for text in ("111111-222222", "111111-222222@[::1]", "111111-222222@host:9"):
        assert str(parse_endpoint(f"join:{text}")) == text


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("join", "must follow"),
        ("join:", "12 digits"),
        ("join:111111-22222", "12 digits"),
        ("join:111111-2222222", "12 digits"),
        ("join:111111-22222\u0663", "12 digits"),
        ("join:111111-222222@", "no host"),
        ("join:111111-222222@a@b", "no host"),
        ("join:111111-222222@a\x1b[2J", "no host"),
        ("join:111111-222222@host:0", "a port"),
        ("join:111111-222222@host:111111222222", "a port"),
        ("join:111111-222222@fe80::1", "brackets"),
        ("join:111111-222222-3", "has 13"),
        ("join:11111l-222222", "has 6"),
        ("join:not 111111-222222 but 333333-444444", "more than one"),
        ("join:111111-222222@a or 111111-222222@b", "more than one"),
        pytest.param("join:111111-222222" + " " * 10_000, "10,000 characters", id="long"),
        ("111111-222222@host", "needs join:"),
        ("connect:111111-222222@host", "an invitation"),
        ("share:111111-222222@host", "an invitation"),
        ("share:", "must follow"),
        ("share:::1", "brackets"),
    ],
)
def test_a_bad_one_says_what_is_wrong_and_keeps_the_secret(text, words):
    with pytest.raises(ValueError, match=words) as error:
        Link(text)
    assert "22222" not in str(error.value)


@given(
    st.sampled_from(["", "123456-123456", "123456-123456@"]),
    st.text("09a-@:[]%. \0\u2013\u0663", max_size=16),
)
def test_any_text_is_refused_or_reads_back_the_same(start, rest):
    try:
        invitation = parse_endpoint(f"join:{start}{rest}")
    except ValueError:
        return
    assert str(invitation).isprintable()
    assert parse_endpoint(f"join:{invitation}") == invitation


def test_only_a_sharer_has_one_and_the_log_never_holds_it(relay, link, caplog):
    assert Link("auto").invitation is Link("join:111111-222222").invitation is None
    assert Link("share").invitation != Link("share").invitation
    with caplog.at_level(logging.DEBUG):
        sharer = link(f"share:{relay.address}")
        until(lambda: sharer.status.code is Code.LISTENING, sharer)
    assert sharer.invitation.endswith(f"@{relay.address}") and sharer.invitation in sharer.status
    assert "waiting for a friend" in caplog.text and sharer.invitation[:13] not in caplog.text


def test_without_the_extra_there_is_one_sentence_and_a_relay_still_runs(port):
    source = """if True:
        import sys
        sys.modules.update(dict.fromkeys(["spake2", "cryptography", "zeroconf", "ifaddr"]))
        from click.testing import CliRunner
        from companion.cli import vgc
        from vgc_multiplayer import Error, Link
        from vgc_multiplayer.relay import Relay
        try:
            Link("share")
        except ImportError as error:
            assert isinstance(error, Error)
        with Relay(f"listen:127.0.0.1:{sys.argv[1]}") as relay:
            relay.poll(0)
        assert CliRunner().invoke(vgc, ["devices"]).exit_code == 0
        print(CliRunner().invoke(vgc, ["join", "111111-222222"]).stderr, end="")
    """
    (line,) = run_python(source, port).splitlines()
    assert line.startswith("Error: ") and line.endswith(missing_extra("online", ""))


def test_the_library_loads_none_of_this_until_it_is_used():
    loaded = run_python("import sys, vgc_multiplayer; print(*sys.modules)")
    assert not any(name in loaded for name in ("online", "cryptography", "spake2", "zeroconf"))


@pytest.mark.parametrize(
    ("announced", "usable"),
    [
        (["127.0.0.1", "172.17.0.1", "10.0.0.5"], ("10.0.0.5", "172.17.0.1", "127.0.0.1")),
        (["127.0.0.1", "172.17.0.1", "10.0.0.6"], ("10.0.0.6",)),
        (["192.0.2.1", "127.0.0.2", "fe80::1"], ()),
    ],
    ids=["ourselves", "a neighbour", "elsewhere"],
)
def test_an_announcement_leads_only_to_our_own_networks(announced, usable):
    ours = [IPv4Interface(text) for text in ("127.0.0.1/8", "172.17.0.1/16", "10.0.0.5/24")]
    assert usable_hosts(announced, ours) == usable
