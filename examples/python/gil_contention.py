"""A server thread that answers slowly, because a parser thread keeps the GIL.

Run it with `prof run -- python3 gil_contention.py`, and `prof report` names the JSON decoder
as the cause of the waiting. With --query it asks the same of the libprof module.
"""

import json
import sys
import threading
import time


def parse_records(done: threading.Event) -> None:
    text = json.dumps([{"id": number, "tags": ["a", "b"]} for number in range(20_000)])
    while not done.is_set():
        json.loads(text)  # C code that never releases the GIL.


def answer_requests() -> None:
    for _ in range(30):
        time.sleep(0.001)  # Each wake-up needs the GIL back.


def serve() -> None:
    done = threading.Event()
    parser = threading.Thread(target=parse_records, args=(done,))
    parser.start()
    answer_requests()
    done.set()
    parser.join()


def serve_and_query() -> None:
    import libprof

    with libprof.record() as recording:
        serve()
    for metric in ("gil_wait", "gil_wait_cause"):
        site = recording.profile.sites(metric)[0]
        print(f"{metric}: {site.self_value / 1e6:.0f} ms in {site.function}, line {site.line}")


if __name__ == "__main__":
    if "--query" in sys.argv:
        serve_and_query()
    else:
        serve()
