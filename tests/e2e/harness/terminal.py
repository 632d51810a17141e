"""A real terminal: a tmux server of the test's own, with one shell."""

import re
import time

from .machine import Machine, eventually

DEFAULTS = ("39", "49")
STATE = [
    "alternate_on",
    "cursor_x",
    "cursor_y",
    "cursor_flag",
    "insert_flag",
    "keypad_cursor_flag",
    "keypad_flag",
    "mouse_all_flag",
    "mouse_button_flag",
    "mouse_standard_flag",
    "mouse_sgr_flag",
    "origin_flag",
    "wrap_flag",
    "scroll_region_upper",
    "scroll_region_lower",
]
LISTENING = "Type a letter, then Enter"


def as_seen(captured: str) -> list[str]:
    """Lines with each visible character's style. A blank's ink depends on how it was redrawn."""
    style: dict[str, str] = {}
    shown, last = "", ""
    for codes, character in re.findall(r"\x1b\[([0-9;:]*)m|(.)", captured, re.DOTALL):
        if not character:
            for code in re.findall(r"[345]8;5;\d+|[345]8;2(?:;\d+){3}|[\d:]+", codes or "0"):
                ink, paper = re.match(r"[39]\d", code), re.match(r"4\d|10\d", code)
                style["ink" if ink else "paper" if paper else code] = code
                style = {} if code == "0" else {k: v for k, v in style.items() if v not in DEFAULTS}
        elif character.isspace() and not style.keys() & {"7", "paper"}:
            shown += character
        else:
            now = ";".join(sorted(style.values()))
            shown += character if now == last else f"«{now}»{character}"
            last = now
    return [line.rstrip() for line in shown.splitlines()]


class Terminal:
    def __init__(self, machine: Machine, name: str = "tmux") -> None:
        self.machine = machine
        self._socket = f"../{name}"  # A relative path, since a socket's has a length limit.
        self._open = True
        self._tmux(
            "new-session", "-d", "-x", "110", "-y", "40", "env", "PS1=shell> ", "bash", "--norc"
        )
        self.wait_for("shell>")

    def _tmux(self, *arguments: str) -> str:
        return self.machine.execute("tmux", "-u", "-f", "/dev/null", "-S", self._socket, *arguments)

    @property
    def screen(self) -> str:
        return self._tmux("capture-pane", "-p", "-J")

    @property
    def state(self) -> dict[str, int]:
        """The cursor and the modes."""
        values = self._tmux("display-message", "-p", " ".join(f"#{{{name}}}" for name in STATE))
        return dict(zip(STATE, map(int, values.split()), strict=True))

    def picture(self) -> tuple[list[str], dict[str, int]]:
        """The screen with its colours, and the state, once they have stopped changing."""

        def take() -> tuple[list[str], dict[str, int]]:
            return as_seen(self._tmux("capture-pane", "-p", "-e")), self.state

        def steady() -> tuple[list[str], dict[str, int]] | None:
            first = take()
            time.sleep(0.15)
            return first if take() == first else None

        taken = eventually(steady, "a steady screen")
        assert taken
        return taken

    def paste(self, text: str) -> None:
        """In brackets, if the program has asked for them."""
        self._tmux("load-buffer", self.machine.write(self.machine.root / "pasted", text))
        self._tmux("paste-buffer", "-p", "-d")

    def answer(self, word: str) -> None:
        self.wait_for(LISTENING)
        self.press(*word, "Enter")

    def press(self, *keys: str) -> None:
        self._tmux("send-keys", *keys)

    def enter(self, line: str) -> None:
        self.press("-l", line)
        self.wait_for(line[-20:])
        self.press("Enter")

    def resize(self, columns: int, rows: int) -> None:
        self._tmux("resize-window", "-x", str(columns), "-y", str(rows))

    def wait_for(self, words: str, *, gone: bool = False) -> None:
        try:
            eventually(lambda: (words in self.screen) != gone, repr(words))
        except AssertionError as error:
            error.add_note(self.screen)
            raise

    def close(self) -> None:
        if self._open:
            self.machine.collect()
            self._tmux("kill-server")
        self._open = False
