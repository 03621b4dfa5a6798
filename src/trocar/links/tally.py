"""What a link has counted, heard and found wrong."""

from collections import Counter

# A device that invents names must not fill the memory.
_MOST_NAMES = 256
_LONGEST_NAME = 100


def printable(text: str) -> str:
    """A device's words, without the control characters that a terminal would obey."""
    return text if text.isprintable() else "".join(each if each.isprintable() else "?" for each in text)


class Tally:
    def __init__(self) -> None:
        self.counters: Counter[str] = Counter(received=0, sent=0)
        self.heard: dict[str, str] = {}
        self.problems: dict[str, str] = {}
        """By the name of the stream, or under the empty name for the link itself."""

    def hear(self, name: str, type_name: str) -> None:
        if name and name not in self.heard and len(self.heard) < _MOST_NAMES:
            self.heard[printable(name[:_LONGEST_NAME])] = printable(type_name[:_LONGEST_NAME])

    def names_heard(self) -> str:
        return ", ".join(f"{name} ({type_name})" for name, type_name in self.heard.items()) or "nothing"
