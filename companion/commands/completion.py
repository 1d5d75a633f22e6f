"""What a shell's Tab offers for endpoints and games. Nothing here opens a port or runs a file."""

import os
import re
from collections.abc import Iterable

from click.shell_completion import BashComplete, CompletionItem, add_completion_class

from vgc_multiplayer.pipe.transports.endpoint import FORMS
from vgc_multiplayer.pipe.transports.ports import list_ports


def endpoints(incomplete: str) -> list[CompletionItem]:
    """Each kind of endpoint, and the ports that are plugged in."""
    choices = dict.fromkeys(re.findall(r"(?:^|, | or )(\w+:?)", FORMS), "")
    choices["connect:localhost"] = ""
    for port in list_ports():
        if port.console:
            choices[f"usb:{port.serial_number or port.device}"] = port.console
        else:
            choices[f"serial:{port.device}"] = ""
    # Serial numbers come from the device. Leave out any that a shell would expand or split.
    plain = [name for name in choices if re.fullmatch(r"[\w:/.-]+", name, re.ASCII)]
    # A shell puts a space after a lone choice, so offer "serial:" only if no port fits.
    wanted = [name for name in plain if name.startswith(incomplete)]
    better = {name.partition(":")[0] + ":" for name in wanted if not name.endswith(":")}
    return [CompletionItem(n, help=choices[n] or None) for n in wanted if n not in better]


def names_or_files(names: Iterable[str], incomplete: str) -> list[CompletionItem]:
    named = [CompletionItem(name) for name in names if name.startswith(incomplete)]
    if not named:
        return [CompletionItem(incomplete, type="file")]
    # Bash shows either our words or its own files, so the files that also fit are listed here.
    files = [name for name in sorted(os.listdir()) if re.fullmatch(r"\w[\w.-]*", name)]
    return named + [CompletionItem(name) for name in files if name.startswith(incomplete)]


@add_completion_class
class _Bash(BashComplete):
    """Bash splits ``usb:A1`` into three words, and replaces only the part after the colon."""

    def get_completion_args(self) -> tuple[list[str], str]:
        arguments, incomplete = super().get_completion_args()
        words: list[str] = []
        for word in [*arguments, incomplete]:
            if words and word and (word == ":" or words[-1].endswith(":")):
                words[-1] += word
            else:
                words.append(word)
        self._kept = words[-1].rfind(":") + 1 if words[-1] != incomplete else 0
        return words[:-1], words[-1]

    def format_completion(self, item: CompletionItem) -> str:
        return super().format_completion(CompletionItem(item.value[self._kept :], item.type))
