"""The memory cap of a process that runs a target."""

import sys


def cap_memory(megabytes):
    """libFuzzer looks at the resident size only once a second. This limit stops the allocation itself."""
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (int(megabytes) << 20,) * 2)
