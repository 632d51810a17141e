"""Runs ecluse as root, or as an ordinary user whoever runs the suite."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from .machine import ECLUSE, Machine
from .planted import Secrets
from .provider import Provider

ORDINARY = 54321


class OrdinaryMachine(Machine):
    """For a suite that runs as root: all that it starts runs as ORDINARY, who owns its files."""

    DROP = ("setpriv", f"--reuid={ORDINARY}", f"--regid={ORDINARY}", "--clear-groups")

    def __init__(self, root: Path, provider: Provider, secrets: Secrets) -> None:
        super().__init__(root, provider, secrets)
        # The build may lie where this user cannot go.
        self.program = root.parent / "ecluse"
        shutil.copy(ECLUSE, self.program)

    def _hand_over(self) -> None:
        for folder, folders, files in os.walk(self.root):
            for path in (Path(folder, name) for name in (".", *folders, *files)):
                # A run that is under way makes and removes files of its own.
                with suppress(FileNotFoundError):
                    if path.lstat().st_uid != ORDINARY:
                        os.lchown(path, ORDINARY, ORDINARY)

    def write(self, name: str | Path, content: str) -> str:
        path = super().write(name, content)
        self._hand_over()
        return path

    def execute(self, *command: str) -> str:
        self._hand_over()
        return super().execute(*self.DROP, *command)

    def start(self, *arguments: str, **options: Any) -> subprocess.Popen[bytes]:
        self._hand_over()
        return super().start(*arguments, under=(*self.DROP, *options.pop("under", ())), **options)


@contextmanager
def machine_for(user: str, provider: Provider, secrets: Secrets) -> Iterator[Machine]:
    """It is not in pytest's own folder, which only the suite's user may enter."""
    with tempfile.TemporaryDirectory(prefix="ecluse-test-") as folder:
        os.chmod(folder, 0o755)
        drops = user == "ordinary" and os.geteuid() == 0
        made = (OrdinaryMachine if drops else Machine)(Path(folder) / "m", provider, secrets)
        try:
            yield made
        finally:
            made.shut_down()
