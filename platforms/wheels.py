"""Asks pip whether each platform can install tickwire's dependencies without a compiler."""

import subprocess
import sys
import tomllib

from platforms.pythons import HOME, PROJECT

PYTHONS = ("3.11", "3.12", "3.13", "3.14", "3.15")


def _glibc(machine):
    # pip does not work out the older tags for itself.
    return [f"manylinux2014_{machine}", *(f"manylinux_2_{minor}_{machine}" for minor in range(17, 29))]


TAGS = {
    "Linux, glibc, x86-64": _glibc("x86_64"),
    "Linux, glibc, Arm": _glibc("aarch64"),
    "Linux, musl, x86-64": ["musllinux_1_2_x86_64", "musllinux_1_1_x86_64"],
    "Linux, musl, Arm": ["musllinux_1_2_aarch64", "musllinux_1_1_aarch64"],
    "Windows, x86-64": ["win_amd64"],
    "Windows, Arm": ["win_arm64"],
    "macOS, x86-64": ["macosx_13_0_x86_64"],
    "macOS, Arm": ["macosx_13_0_arm64"],
}


def resolve():
    """Prints a line for each platform, and returns whether all resolved."""
    required = tomllib.loads(PROJECT.read_text(encoding="utf-8"))["project"]["dependencies"]
    download = [sys.executable, "-m", "pip", "download", "--quiet", "--only-binary=:all:", *required]
    resolved = True
    for platform, tags in TAGS.items():
        options = [f"--dest={HOME / 'wheels'}", *(f"--platform={tag}" for tag in tags)]
        failed = [v for v in PYTHONS if subprocess.call([*download, *options, f"--python-version={v}"])]
        verdict = f"NO WHEELS for {', '.join(failed)}" if failed else f"wheels for {', '.join(PYTHONS)}"
        print(f"{platform}: {verdict}", flush=True)
        resolved &= not failed
    return resolved
