"""One player over loopback UDP. It prints a line of JSON for each event, and obeys lines on standard input."""

import json
import queue
import sys
import threading
import time

import tickwire as tw
from tests.match.games import Diary, Say


def main(port, seat):
    if port:
        session = tw.join(Diary, ("127.0.0.1", port), seat=seat)
    else:
        session = tw.host(Diary, players=4, bind="127.0.0.1", port=0, timeout=3)
    lines = queue.Queue()
    threading.Thread(target=lambda: [lines.put(line.strip()) for line in sys.stdin], daemon=True).start()

    def tell(event, **more):
        print(
            json.dumps({"event": event, "player": session.player, "port": session.address[1], **more}),
            flush=True,
        )

    tell("Ready")
    deadline = time.monotonic() + 90
    while session.active and time.monotonic() < deadline:
        for event in session.update():
            game = session.game
            seats = game and [change[1:] for change in game.seats[4:]]
            state = {"checksum": tw.checksum(game), "seats": seats, "host": game and game.host}
            tell(type(event).__name__, seat=session.seat, result=getattr(event, "result", None), **state)
        if not lines.empty():
            session.send(Say(lines.get()))
        time.sleep(0.005)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2] or None)
