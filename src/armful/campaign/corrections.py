"""The events that take something back. None erases anything: each adds a record on top."""

from typing import Any

import numpy as np

from armful.campaign.ledger import STATE_NAMES, Arm, Ledger, Pull, opaque, take, without_result
from armful.campaign.store import Event
from armful.core.arrays import Ints
from armful.core.errors import InputError, require, require_whole


def moved(ledger: Ledger, kind: str, pulls: Any, allowed: tuple[Pull, ...], state: Pull) -> Event:
    """The event that puts these pulls, which must be in an allowed state, in another."""
    numbers = [pulls] if np.ndim(pulls) == 0 else list(pulls)
    for number in numbers:
        require_whole("a pull", number)
        require(number <= ledger.count, f"there is no pull {number}; the newest is {ledger.count}")
    chosen = take(ledger.pulls, np.unique(np.array(numbers, int)))
    for pull in take(chosen, ~np.isin(chosen["state"], (*allowed, state)))[:1]:
        raise InputError(f"cannot {kind} pull {pull['pull']}: it is {STATE_NAMES[pull['state']]}")
    return Event(kind, pulls=without_result(take(chosen, chosen["state"] != state), state))


def retirement(ledger: Ledger, arms: Ints) -> Event:
    """The event that retires arms, and cancels their pending pulls."""
    arms = arms[ledger.arm_states[arms] == Arm.CANDIDATE]
    pending = take(ledger.pulls, ledger.pending)
    cancelled = without_result(take(pending, np.isin(pending["arm"], arms)), Pull.CANCELLED)
    return Event("retire", {"arms": {"retired": arms.tolist()}} if len(arms) else {}, cancelled)


def restoration(ledger: Ledger, arms: Ints) -> Event:
    """The event that makes retired arms candidates again."""
    arms = arms[ledger.arm_states[arms] != Arm.CANDIDATE]
    return Event("restore", {"arms": {"candidate": arms.tolist()}} if len(arms) else {})


def undoing(ledger: Ledger) -> Event:
    """The event that puts the pulls of the newest `tell` still in force back as they were before it."""
    tells = (at for at in reversed(range(len(ledger.events))) if ledger.events[at].kind == "tell")
    at = next((at for at in tells if at not in ledger.undone), None)
    if at is None:
        raise InputError("there is no tell to undo")
    tell, (history, event) = ledger.events[at], ledger.history()
    restored, slot = without_result(tell.pulls, Pull.VOID), np.full(ledger.count + 1, -1)
    slot[tell.pulls["pull"]] = np.arange(len(restored))
    earlier = take(history, (event < at) & (slot[history["pull"]] >= 0))
    opaque(restored)[slot[earlier["pull"]]] = opaque(earlier)
    retired = tell.detail.get("arms", {}).get("retired")
    return Event("undo", {"event": at + 1} | ({"arms": {"candidate": retired}} if retired else {}), restored)
