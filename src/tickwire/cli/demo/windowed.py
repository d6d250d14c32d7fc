"""Opens a demo's window: against bots on loopback, as a host, or as a guest."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pygame

from tickwire.base.errors import EndReason, Error
from tickwire.cli.demo.messages import LOOPBACK, Job, Plan
from tickwire.cli.demo.processes import ChildProcesses
from tickwire.cli.demo.worker import address_of, network_for
from tickwire.demos.app import DemoApp
from tickwire.demos.catalog import DEMOS
from tickwire.demos.rounds import Options
from tickwire.net import is_loopback


@dataclass(frozen=True)
class HostAddress:
    """Where a host can be reached."""

    bind: str | None
    port: int
    relay: str | None = None

    @property
    def is_private(self) -> bool:
        return self.bind is not None and (self.bind == "localhost" or is_loopback(self.bind))


class _Window(DemoApp):
    """`on_open` gets the host of each match that this player opens."""

    on_open: Callable[[Any], None] | None = None
    each_frame: Callable[[], object] | None = None

    def frame(self, window: pygame.Surface, events: list[pygame.Event], seconds: float) -> bool:
        before = self.link
        goes_on = super().frame(window, events, seconds)
        if (
            self.link
            and self.link is not before
            and self.link.invite
            and not self.link.dialled
            and self.on_open
        ):
            self.on_open(self.link.host)
        if self.each_frame:
            self.each_frame()
        return goes_on

    def show(self) -> None:
        ended = self.run()
        if ended and ended.reason not in (EndReason.finished, EndReason.closed):
            raise Error(f"the match ended ({ended.reason}): {ended.message}")


def play_bots(plan: Plan, name: str | None) -> None:
    window = _window(
        plan, name, ["--host"], HostAddress(LOOPBACK, 0), plan.options(DEMOS[plan.demo].tick_rate)
    )
    with ChildProcesses() as children:

        def start_bots(host: Any) -> None:
            for index in range(1, plan.players):
                children.start(Job(plan, index, address_of(host)))

        window.on_open, window.each_frame = start_bots, lambda: children.next_message(0)
        window.show()


def host(plan: Plan, name: str | None, where: HostAddress) -> None:
    window = _window(plan, name, ["--host"], where, Options())
    window.on_open = lambda host: print(
        f"Friends join with:\n  tickwire demo {plan.demo} --join {host.invite}", flush=True
    )
    window.show()


def join(plan: Plan, name: str | None, address: str | None, relay: str | None) -> None:
    """With no address, the player picks a match from the list or types one."""
    flags = ["--find" if address is None else f"--join={address}"]
    _window(plan, name, flags, HostAddress(None, 0, relay), Options()).show()


def _window(plan: Plan, name: str | None, flags: list[str], where: HostAddress, options: Options) -> _Window:
    return _Window(
        DEMOS[plan.demo],
        flags,
        **vars(where),
        name=name,
        advertise=not where.is_private,
        max_players=plan.players,
        seed=plan.seed,
        options=options,
        network=network_for(plan, 0),
    )
