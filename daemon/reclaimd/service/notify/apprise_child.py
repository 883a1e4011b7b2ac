"""Sends one message to one Apprise URL. It runs as a script, so that the service never carries Apprise's memory.

The URL holds a secret, so it comes on stdin. For the same reason, a failure is printed in our words, never Apprise's.
"""

import io
import json
import logging
import re
import sys

import apprise


def send(url: str, title: str, body: str) -> str | None:
    """Send the message. Returns the cause of a failure, or None."""
    log = io.StringIO()
    logging.basicConfig(stream=log, level=logging.WARNING)
    targets = apprise.Apprise()
    if not targets.add(url):
        return "Apprise does not accept it as a URL"
    # Declared as text, it is escaped for targets that take HTML or Markdown.
    if targets.notify(title=title, body=body, body_format=apprise.NotifyFormat.TEXT):
        return None
    status = re.search(r"error=([1-5][0-9]{2})\b", log.getvalue())
    return f"the server answered with status {status[1]}" if status else "the server was not reached, or refused it"


if __name__ == "__main__":
    if cause := send(**json.load(sys.stdin)):
        print(cause)
        sys.exit(1)
