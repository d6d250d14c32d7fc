"""Sets up a match for a window: against bots on loopback, as a host, or as a guest."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pygame import Surface

from tickwire.base.errors import EndReason, Error
from tickwire.cli.demo.messages import LOOPBACK, Job, Plan
from tickwire.cli.demo.processes import ChildProcesses
from tickwire.cli.demo.worker import address_of, network_for
from tickwire.demos.catalog import DEMOS
from tickwire.demos.link import Link
from tickwire.demos.rounds import Options
from tickwire.demos.window.app import Window
from tickwire.demos.window.join_screen import JoinScreen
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


def play_bots(screen: Surface, plan: Plan, name: str | None) -> None:
    link = _hosting(plan, name, HostAddress(LOOPBACK, 0), plan.options(DEMOS[plan.demo].tick_rate))
    with ChildProcesses() as children:
        for index in range(1, plan.players):
            children.start(Job(plan, index, address_of(link.host)))
        _show(screen, link, each_frame=lambda: children.next_message(0))


def host(screen: Surface, plan: Plan, name: str | None, where: HostAddress) -> None:
    link = _hosting(plan, name, where, Options())
    print(f"Friends join with:\n  tickwire demo {plan.demo} --join {link.host.invite}", flush=True)
    _show(screen, link, invites=True)


def join(screen: Surface, plan: Plan, name: str | None, address: str | None) -> None:
    """With no address, the player picks a match on the local network or types one."""
    demo, network = DEMOS[plan.demo], network_for(plan, 1)
    if address is None:
        endpoint = JoinScreen(screen, demo, name, network).run()
    else:
        endpoint = demo.join(address, name=name, network=network)
    if endpoint:
        _show(screen, Link(demo, endpoint))


def _hosting(plan: Plan, name: str | None, where: HostAddress, options: Options) -> Link:
    demo = DEMOS[plan.demo]
    settings: dict[str, Any] = {
        **vars(where),
        "advertise": not where.is_private,
        "max_players": plan.players,
        "seed": plan.seed,
        "options": options,
        "network": network_for(plan, 0),
    }
    if demo.sync:
        return Link(demo, demo.host(name=name, **settings))
    server = demo.serve(**settings)
    address = server.address if where.bind else address_of(server)
    return Link(demo, demo.join(address, name=name, network=network_for(plan, plan.players)), server)


def _show(
    screen: Surface, link: Link, *, invites: bool = False, each_frame: Callable[[], object] = lambda: None
) -> None:
    window = Window(screen, link, invites=invites)
    try:
        while window.run_frame():
            each_frame()
    finally:
        link.close()
    if window.ended and window.ended.reason not in (EndReason.finished, EndReason.closed):
        raise Error(f"the match ended ({window.ended.reason}): {window.ended.message}")
