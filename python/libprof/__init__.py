"""libprof from Python: record a block, name its parts, and ask where the time went.

with libprof.record() as recording:
    with libprof.scope("step"):
        step()
for site in recording.profile.sites("cpu", scope="step")[:3]:
    print(site.function, site.file, site.line, site.self_value)
"""

from ._library import Error, Status
from ._profile import Frame, Marker, Profile, Site, Stack, Thread
from ._recording import Options, Recording, mark, record, scope, start, stop

__all__ = [
    "Error",
    "Frame",
    "Marker",
    "Options",
    "Profile",
    "Recording",
    "Site",
    "Stack",
    "Status",
    "Thread",
    "mark",
    "record",
    "scope",
    "start",
    "stop",
]
