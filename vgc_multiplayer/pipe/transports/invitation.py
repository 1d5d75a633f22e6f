"""Finding an invitation in what somebody pasted. No error here quotes the text: it is secret."""

import re
import unicodedata

CODE_DIGITS = 6  # In each half of an invitation's code.
MAX_TEXT = 10_000

# The patterns stay text until used: compiling them would add a tenth to the library's import.

# A site's link, even escaped inside a mail scanner's own. Its address may hold digits or an @ too.
_SITE_LINK = r"(?i)https?://[^\s#]*?(?:#|%23)(?P<fragment>[^\s&()|<>]*)"
# Chat and mail programs take an invitation for a mail address. Only the link's label is kept.
_MAIL_LINK = r"\[([^][]*)\]\(mailto:[^()]*\)|<mailto:[^<>|]*\|([^<>]*)>|(?<=\w) ?<mailto:[^<>]*>"
# Emphasis, and the start of Chinese, Japanese or Korean, which no space sets off.
_WORD_BREAK = r"[*`~|]|(?<=[0-9A-Za-z])(?=[\u2e80-\ud7ff])"
_LONG_DASHES = "\u2014\u2015"  # Punctuation after a host's name, where a shorter dash is a hyphen.

_GAP = f"[ {_LONG_DASHES}-]"
_DIGITS = f"[0-9](?:{_GAP}*[0-9])*"
_AS_PRINTED = f"(?<![0-9])(?<![0-9]-)[0-9]{{6}} ?[{_LONG_DASHES}-] ?[0-9]{{6}}(?!-?[0-9])"
_LABEL = r"[^\W_]+(?:[-_]+[^\W_]+)*"
_HOST = (
    r"\[[^\s\]]*\]"
    r"|[0-9A-Fa-f]*:[0-9A-Fa-f]*:[0-9A-Fa-f:]*[0-9A-Fa-f]"  # IPv6 with no brackets, to be refused.
    rf"|{_LABEL}\. {_LABEL}(?:\. ?{_LABEL})+"  # A phone's keyboard puts a space after each dot.
    rf"|{_LABEL}(?: ?\.{_LABEL})*"
)
_RELAY = rf"(?P<at>[ _]*@ ?(?P<relay>(?:{_HOST})(?:\.?:[0-9][^\W_]*| ?: ?[0-9]{{3,}})?)?)?"
# The printed form is sought first, so that a time or a telephone number beside it does no harm.
_PATTERNS = [f"(?P<code>{code}){_RELAY}" for code in (_AS_PRINTED, _DIGITS)]
_MOST_OF_A_CODE = r"[0-9](?:[\s\u2010-\u2015-]{0,3}[0-9]){8,}"


def find_invitation(text: str) -> tuple[str, str | None]:
    """Return the digits of the one invitation in ``text``, and the ``HOST[:PORT]`` of its relay.

    Raises:
        ValueError: There is none, it is incomplete, or there are several that differ.
    """
    if len(text) > MAX_TEXT:
        raise ValueError(f"the text has over {MAX_TEXT:,} characters; give only the invitation")
    text = _plain(text)
    for pattern in _PATTERNS:
        matches = list(re.finditer(pattern, text))
        if whole := [match for match in matches if len(_digits(match)) == 2 * CODE_DIGITS]:
            codes, relays = set(map(_digits, whole)), set(map(_relay, whole)) - {None}
            if len(codes) > 1 or len(relays) > 1:
                raise ValueError("the text holds more than one invitation; give only the newest")
            return codes.pop(), relays.pop() if relays else None
    longest = max((len(_digits(match)) for match in matches), default=0)
    found = f"this one has {longest}" if longest else "this text has none"
    raise ValueError(f"an invitation has 12 digits, and {found}")


def means_an_invitation(text: str) -> bool:
    """Whether text that could also be an address is an invitation, even a mistyped one."""
    is_link, text = is_site_link(text), _plain(text)
    if is_link or "@" in text or re.fullmatch(_DIGITS, text):
        return True
    is_address = re.fullmatch(rf"(tls:)?(?=.*[A-Za-z]){_LABEL}(\.{_LABEL})*\.?(:[0-9]+)?", text)
    return not is_address and re.search(_MOST_OF_A_CODE, text) is not None


def is_site_link(text: str) -> bool:
    """Whether text is a web address with a fragment, as a site's invitations are."""
    return re.match(_SITE_LINK, text) is not None


def hide_codes(text: str) -> str:
    """Replace whatever could be an invitation's code, for text that others may see."""
    return re.sub(_MOST_OF_A_CODE, "NNNNNN-NNNNNN", text)


def _plain(text: str) -> str:
    """Undo what chat programs do: wide and invisible characters, other dashes, links, markup."""
    from urllib.parse import unquote  # Here, since most programs never need it.

    text = "".join(map(_plain_character, unicodedata.normalize("NFKC", text)))
    text = re.sub(_SITE_LINK, lambda link: f" {unquote(unquote(link['fragment']))}", text)
    text = re.sub(_MAIL_LINK, lambda link: link[1] or link[2] or "", text)
    return " ".join(re.sub(_WORD_BREAK, " ", text).split())


def _plain_character(character: str) -> str:
    category = unicodedata.category(character)
    if category == "Cf" or character == "\\":  # Markdown escapes a dash or a dot with a backslash.
        return ""
    is_dash = category == "Pd" or character == "\N{MINUS SIGN}"
    return "-" if is_dash and character not in _LONG_DASHES else character


def _digits(match: re.Match[str]) -> str:
    return re.sub("[^0-9]", "", match["code"])


def _relay(match: re.Match[str]) -> str | None:
    if not match["at"]:
        return None
    following = match.string[match.end() :][:1]
    if not match["relay"] or following == "@" or not following.isprintable():
        raise ValueError("what follows the invitation's @ is no host name or address")
    return match["relay"].replace(" ", "")
