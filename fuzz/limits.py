"""The time and the memory that a target may take."""

import sys

# An input of a few kilobytes that takes this long is a hang, even instrumented on a busy machine.
MAX_INPUT_SECONDS = 30


class OutOfMemory(BaseException):
    """Not an Exception, so that no handler in tickwire takes it for bad input."""


def cap_memory(megabytes):
    """libFuzzer looks at the resident size only once a second. This limit stops the allocation itself."""
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (int(megabytes) << 20,) * 2)


def expose_shortages(assign=setattr):
    """tickwire reports a MemoryError in a restore as damaged data, and a session then counts that as a drop."""
    from tickwire import Error

    def refuse_to_disguise(error, *arguments):
        if isinstance(sys.exception(), MemoryError):
            raise OutOfMemory(*arguments)
        Exception.__init__(error, *arguments)

    assign(Error, "__init__", refuse_to_disguise)
