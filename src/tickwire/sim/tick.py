"""The one function that runs a tick, in every mode."""

from collections.abc import Callable
from typing import Any, TypeVar

from tickwire.base.errors import StepError
from tickwire.base.step_hook import before_step, step_observer
from tickwire.model.tick import Outcome, Tick, running_tick
from tickwire.state.caches import runs_rules

T = TypeVar("T")


@runs_rules
def run_tick(game: Any, finish: Callable[[Outcome], T], outcome: Outcome, **fields: Any) -> T:
    """Calls `step` with a `Tick` of these fields, then `finish` with `outcome`, which `step` has filled in.

    What either raises is the game's fault, and becomes a StepError. The game need not be capturable.
    """
    tick: Tick[Any, Any] = Tick(**fields, _outcome=outcome)
    if hook := before_step.get():
        hook()
    if observer := step_observer.get():
        observer()
    token = running_tick.set(tick)
    try:
        game.step(tick)
        return finish(outcome)
    except Exception as error:
        raise StepError(tick.number, tick.commands) from error
    finally:
        running_tick.reset(token)
