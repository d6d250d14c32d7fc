"""The Pythons that stand in for other machines, and how each is installed on x86-64 Debian or Ubuntu."""

import os
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PROJECT = ROOT / "pyproject.toml"
HOME = ROOT / ".platforms"

# Of the dev extra, those that tests import and that have wheels everywhere.
TEST_PACKAGES = ("esper", "hypothesis", "noiseprotocol", "pyjwt", "pytest", "pytest-timeout", "pytest-xdist")
# Emulation is too slow for every test. These are about bits, files and sockets, or play whole matches.
EMULATED_TESTS = (
    "tests/portable",
    "tests/pygame_kit/test_vector.py",
    "tests/state",
    "tests/transport",
    "tests/net",
    "tests/snapshot/test_arithmetic.py",
    "tests/snapshot/test_wire.py",
    "tests/replay/test_files.py",
    "tests/match/test_play.py",
    "tests/match/test_saves.py",
)
PYGAME_TESTS = (
    "tests/pygame_kit",
    "tests/state",
    "tests/match/test_libraries.py",
    "tests/desync/test_gallery.py",
)


def run(*command, **options):
    subprocess.run(list(map(str, command)), check=True, **options)


def require_program(program, debian_packages):
    if not shutil.which(program):
        apt = [*(["sudo"] if os.geteuid() else []), "apt-get", "-qq"]
        run(*apt, "update")
        run(*apt, "install", "--yes", "--no-install-recommends", *debian_packages)


class Python:
    """A Python from conda-forge, with the project's dependencies from pip's index and its source in place."""

    conda_platform = "linux-64"
    wheel_platform = "x86_64-manylinux_2_34"
    conda_packages = ()
    # Each program that it needs from this machine, with the Debian packages that bring it.
    programs = ()

    def __init__(self, name, version, *, tests=("tests",), lowest=False, pygame="pygame-ce"):
        self.name, self.version, self.tests = name, version, tests
        self.lowest, self.pygame = lowest, pygame
        self.prefix = HOME / name

    @property
    def command(self):
        return [str(self.prefix / "bin" / "python")]

    @property
    def site_packages(self):
        return self.prefix / "lib" / f"python{self.version}" / "site-packages"

    @property
    def environment(self):
        own = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
        return own | {"PYGAME_HIDE_SUPPORT_PROMPT": "1"}

    def start(self, *arguments):
        """All three streams are pipes, since Wine hands a program no plain file for one."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.Popen([*self.command, *arguments], cwd=ROOT, env=self.environment, **pipes)

    def install(self):
        """Keeps what is there if the same was asked for the last time."""
        for program in self.programs:
            require_program(*program)
        # Python's own packages would be compiled by running it, which only this machine's kind can do.
        conda = [
            "--no-pyc",
            "--platform",
            self.conda_platform,
            f"python={self.version}",
            *self.conda_packages,
        ]
        pip = self._pip_arguments()
        stamp, recipe = self.prefix / "recipe", shlex.join([*conda, *pip])
        if stamp.exists() and stamp.read_text() == recipe:
            return
        shutil.rmtree(self.prefix, ignore_errors=True)
        run("micromamba", "create", "--yes", "--quiet", "--channel=conda-forge", "-p", self.prefix, *conda)
        # Unlike pip, uv reads a package's conditions for the target, and can choose the lowest versions.
        uv = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--python", sys.executable]
        run(*uv, "--target", self.site_packages, *pip)
        source = os.path.relpath(ROOT / "src", self.site_packages)
        (self.site_packages / "tickwire.pth").write_text(f"{source}\n")
        self.prepare()
        stamp.write_text(recipe)

    def prepare(self):
        """Makes it runnable here."""

    def _pip_arguments(self):
        project = tomllib.loads(PROJECT.read_text(encoding="utf-8"))["project"]
        extras = project["optional-dependencies"]
        wanted = [*project["dependencies"], *extras["captures"], *extras["relay"]]
        wanted += extras["demos"] if self.pygame == "pygame-ce" else [self.pygame]
        wanted += [each for each in extras["dev"] if each.partition(">")[0] in TEST_PACKAGES]
        return [
            "--only-binary=:all:",
            f"--python-platform={self.wheel_platform}",
            f"--python-version={self.version}",
            f"--resolution={'lowest-direct' if self.lowest else 'highest'}",
            *wanted,
        ]


class WindowsPython(Python):
    conda_platform = "win-64"
    wheel_platform = "x86_64-pc-windows-msvc"
    programs = (("wine", ["wine", "wine64"]), ("x86_64-w64-mingw32-ld", ["binutils-mingw-w64-x86-64"]))

    @property
    def command(self):
        return ["wine", str(self.prefix / "python.exe")]

    @property
    def site_packages(self):
        return self.prefix / "Lib" / "site-packages"

    @property
    def environment(self):
        # Microsoft's own C library comes with this Python, so the maths is that of Windows and not of Wine.
        overrides = "ucrtbase=n,b;winedbg.exe,mscoree,mshtml=d"
        wine = {"WINEPREFIX": str(self.prefix / "wine"), "WINEDEBUG": "-all", "WINEDLLOVERRIDES": overrides}
        return super().environment | wine

    def prepare(self):
        run("wine", "winecfg", "-v", "win10", env=self.environment)
        # cryptography asks for random bytes by a name that Wine 8 lacks. This forwards it to the older name.
        exports = self.prefix / "bcryptprimitives.def"
        exports.write_text("EXPORTS\nProcessPrng = advapi32.SystemFunction036\n")
        run("x86_64-w64-mingw32-ld", "--shared", "--entry=0", "-o", exports.with_suffix(".dll"), exports)


class ArmPython(Python):
    conda_platform = "linux-aarch64"
    wheel_platform = "aarch64-manylinux_2_34"
    conda_packages = ("sysroot_linux-aarch64>=2.34", "libstdcxx")
    programs = (("qemu-aarch64-static", ["qemu-user-static"]),)

    @property
    def command(self):
        return [str(self.prefix / "bin" / "python-in-qemu")]

    def prepare(self):
        sysroot, python = self.prefix / "aarch64-conda-linux-gnu" / "sysroot", self.prefix / "bin" / "python"
        # With -0 this script is sys.executable, so the processes that tests start are emulated too.
        arguments = shlex.join(["-L", str(sysroot), "-0", *self.command, str(python)])
        script = Path(*self.command)
        script.write_text(f'#!/bin/sh\nexec qemu-aarch64-static {arguments} "$@"\n')
        script.chmod(0o755)


PYTHONS = {
    python.name: python
    for python in (
        # Later Pythons call a function that Wine 8 lacks.
        WindowsPython("windows", "3.11", tests=EMULATED_TESTS),
        ArmPython("arm", "3.13", tests=EMULATED_TESTS),
        Python("newest", "3.15"),
        Python("minimum", "3.11", lowest=True),
        Python("pygame", "3.12", tests=PYGAME_TESTS, pygame="pygame"),
    )
}
