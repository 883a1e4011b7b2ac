"""Things that receive notifications: a web server on the loopback interface, and a desktop's programs."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer


class Webhook:
    """Use it in a `with`. `received` holds what it accepted, and `attempts` counts all that it was sent."""

    def __init__(self):
        self.status, self.attempts, self.received = 200, 0, []
        hook = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                sent = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                hook.attempts += 1
                if hook.status == 200:
                    hook.received.append(sent)
                self.send_response(hook.status)
                self.end_headers()

            def log_message(self, *_arguments):
                pass

        self._server = HTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"json://127.0.0.1:{self._server.server_port}/s3cret-token"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_error):
        self._server.shutdown()
        self._server.server_close()


class Desktop:
    """Gives the world a session, and a PATH with nothing but a `program` that records its arguments."""

    def __init__(self, world, program="notify-send", *, then="", platform="linux"):
        self._log = world.base / f"{program}.calls"
        script = f"#!/bin/sh\nprintf '%s\\0' \"$@\" >>'{self._log}'\nprintf '\\1' >>'{self._log}'\n{then}\n"
        world.write(world.base / "bin" / program, script).chmod(0o755)
        world.platform = platform
        world.variables |= {
            "PATH": str(world.base / "bin"),
            "DBUS_SESSION_BUS_ADDRESS": f"unix:path={world.base}/bus",
            "XPC_SERVICE_NAME": "0",
        }

    @property
    def calls(self):
        text = self._log.read_text() if self._log.exists() else ""
        return [call.split("\0")[:-1] for call in text.split("\1")[:-1]]
