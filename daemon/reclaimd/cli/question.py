"""Asks the last question of `approve` and `browse`."""

import sys
from collections.abc import Callable

_REFUSALS = ("", "n", "no", "q", "quit")


def approved(question: str, list_paths: Callable[[], None]) -> bool:
    """Ask until the answer is `yes` or a refusal. A slip such as `y` asks again, so that the choice is not lost."""
    opening = f"\n{question}\nType l to list every path first, or no to leave."
    lead = opening
    try:
        while True:
            print(f"{lead}\nType yes to go ahead: ", end="", file=sys.stderr, flush=True)
            answer = sys.stdin.readline().strip()
            if answer == "yes" or answer.lower() in _REFUSALS:
                return answer == "yes"
            if answer.lower() == "l":
                list_paths()
                lead = opening
            else:
                lead = "Only the whole word yes, in lower case, approves. Type no to leave."
    except (KeyboardInterrupt, UnicodeDecodeError):
        print(file=sys.stderr)
        return False
