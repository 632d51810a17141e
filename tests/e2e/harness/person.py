"""Someone who is there to be asked."""

import json
import threading
import time

from .machine import Machine, eventually
from .messages import Json


class Person:
    """Answers each question from another terminal."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.answer = "once"
        self.delay = 0.0
        self.asked: list[Json] = []
        self._done = False
        self._watching = machine.start("approve", "--follow", "--format", "jsonl")
        eventually(lambda: "waiting" in machine.printed(self._watching, "err"), "`ecluse approve`")
        self._thread = threading.Thread(target=self._attend)
        self._thread.start()

    def _attend(self) -> None:
        while not self._done:
            for line in self.machine.printed(self._watching).split("\n")[len(self.asked) : -1]:
                self.asked.append(json.loads(line))
                time.sleep(self.delay)
                self.machine.ecluse("approve", str(self.asked[-1]["id"]), "--answer", self.answer)
            time.sleep(0.01)

    def leave(self) -> None:
        self._done = True
        self._thread.join()
