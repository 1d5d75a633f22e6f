"""What the names of types, fields and enumerators suggest about which message is which."""

import re

_PREFIX = r"(m_?)?_*((msg|message|packet|pkt)_?)?"
_TYPE_BYTE = re.compile(
    r"(?i)_*((msg|message|packet)_?(kind|type|tag|id)|kind|type|tag|op(code)?)_*"
)
_LABEL = re.compile(rf"(?i){_PREFIX}(kind|type|tag|op_?(code)?|cmd|command|magic)(_?id)?_*")
_MAYBE_LABEL = re.compile(rf"(?i){_PREFIX}(id|code|what|event|action|msg|message)_*")


def is_type_byte(name: str) -> bool:
    """Whether a first byte of this name, with a constant initialiser, is the message's type."""
    return bool(_TYPE_BYTE.fullmatch(name))


def is_label(name: str) -> bool:
    """Whether a field of this name usually says what kind of message it is in."""
    return bool(_LABEL.fullmatch(name)) or is_type_byte(name)


def may_be_label(name: str) -> bool:
    """Like ``is_label``, and also true of vaguer names such as ``id``."""
    return is_label(name) or bool(_MAYBE_LABEL.fullmatch(name))


def is_placeholder_name(enumerator: str) -> bool:
    return normalised(enumerator).endswith(("none", "invalid", "unknown", "unset"))


def unqualified(name: str) -> str:
    return name.rpartition("::")[2]


def normalised(name: str) -> str:
    return name.replace("_", "").lower()


def spellings(name: str) -> list[str]:
    """How an enumerator might spell a struct's or a member's name: ``MoveMsg`` is also ``move``."""
    whole = normalised(unqualified(name))
    bare = re.sub(r"^(msg|message|packet)|(msg|message|packet)$", "", whole)
    return [whole, bare] if bare and bare != whole else [whole]


def is_named_after(enumerator: str, type_name: str) -> bool:
    """Whether an enumerator ends in a type's name: ``MSG_GAME_OVER`` and ``GameOverMsg``."""
    words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", enumerator)
    endings = {"".join(words[start:]).lower() for start in range(len(words))}
    return not endings.isdisjoint(spellings(type_name))
