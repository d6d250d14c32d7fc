"""What the command lines of the soak and the fuzzer share."""


def positive(text):
    if int(text) < 1:
        raise ValueError(text)
    return int(text)
