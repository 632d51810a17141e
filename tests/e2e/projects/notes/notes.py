"""A note store with a path traversal, on purpose: the triage tests report it."""

import sys
from pathlib import Path

NOTES = Path(__file__).parent / "notes"


def read_note(name):
    return (NOTES / name).read_text()


if __name__ == "__main__":
    print(read_note(sys.argv[1]), end="")
