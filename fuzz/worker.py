"""One fuzzer: `python -m fuzz.worker TARGET FOLDER SECONDS MEGABYTES`. It ends at its first finding."""

import hashlib
import random
import sys
from pathlib import Path

import atheris
from atheris.import_hook import HookManager

from fuzz.limits import MAX_INPUT_SECONDS, cap_memory, expose_shortages

# Several datagrams, and about three times the longest seed.
MAX_INPUT_BYTES = 8192
# When it traces comparisons, atheris 3.0 leaks their results. With NumPy's arrays that soon fills the cap.
COMPARE_ARRAYS = {"frame", "userframe"}


def main(name, folder, seconds, megabytes):
    cap_memory(megabytes)
    with HookManager({"tickwire"}, set(), True, trace_dataflow=name not in COMPARE_ARRAYS):
        from fuzz.mutation import mutate
        from fuzz.targets import TARGETS

        # In here, because making them imports the modules that tickwire loads only on demand.
        target = TARGETS[name]
        seeds = target.seeds()
    expose_shortages()
    corpus = Path(folder, "corpus")
    corpus.mkdir(exist_ok=True)
    for number, seed in enumerate(seeds):
        (corpus / f"seed-{number}").write_bytes(seed)
    flags = {
        "max_total_time": seconds,
        "timeout": MAX_INPUT_SECONDS,
        "max_len": MAX_INPUT_BYTES,
        "rss_limit_mb": megabytes,
        "artifact_prefix": f"{folder}/",
        "print_final_stats": 1,
    }

    def run(data):
        try:
            target.run(data)
        except BaseException:
            # libFuzzer saves it too, but as the process exits, and may not get that far.
            saved = Path(folder, f"crash-{hashlib.sha1(data).hexdigest()}")
            saved.write_bytes(data)
            print(f"Test unit written to {saved}", flush=True)
            raise

    def mutate_either_way(data, max_bytes, seed):
        rng = random.Random(seed)
        return mutate(data, rng)[:max_bytes] if rng.random() < 0.6 else atheris.Mutate(data, max_bytes)

    arguments = [name, str(corpus), *(f"-{flag}={value}" for flag, value in flags.items())]
    atheris.Setup(arguments, run, custom_mutator=mutate_either_way)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
