"""Follows the flows of two machines forwards, to find the step from which the difference in the state descends.

A step that differs although all that it was given is the same has read something from outside the game. That is a
root. Most roots are harmless, such as a setting that picks a sound, so only the one that reaches the state counts.
"""

from collections import defaultdict
from collections.abc import Callable, Collection
from typing import NamedTuple

from tickwire.desync.flow import ENTRY, EXIT, Flow, FlowStatement, FlowStep, Origin, Outcome, Read
from tickwire.desync.sites import Site
from tickwire.desync.statements import RESULT
from tickwire.desync.work import Work

# A step by its call, its statement's key and its count. The calls of both flows are numbered alike.
Key = tuple[int, int, int]

_UNSHARED = Origin.call, Origin.environment, Origin.file, Origin.order, Origin.cache, Origin.local_attribute
_NO_READS: list[Read] = []
_BUILT = "new object"


class Root(NamedTuple):
    """`reads` are its own, and `other_reads` the other side's. `is_edited` if the other's source lacks the line."""

    place: int
    key: Key
    site: Site
    reads: list[Read]
    other_reads: list[Read]
    is_edited: bool = False

    @property
    def differing(self) -> tuple[Read, Read] | None:
        theirs = {read.name: read for read in self.other_reads if read.mark is not None}
        pairs = (
            (read, theirs[read.name]) for read in self.reads if read.mark is not None and read.name in theirs
        )
        return next((pair for pair in pairs if pair[0].mark != pair[1].mark), None)

    @property
    def unshared(self) -> Read | None:
        return next(
            (read for origin in (*_UNSHARED, Origin.maths) for read in self.reads if read.origin is origin),
            None,
        )

    @property
    def is_explained(self) -> bool:
        return self.is_edited or bool(self.differing or self.unshared)


class Descent(NamedTuple):
    root: Root
    write: Site


class Side:
    """One flow, with its steps by key. `call_numbers` is shared with the other side."""

    def __init__(self, flow: Flow, call_numbers: dict[object, int]) -> None:
        self.flow = flow
        self.numbers: list[int] = []
        keys = [statement.key for statement in flow.statements]
        for call in flow.calls:
            place = (
                None if call.caller is None else (self.numbers[call.caller], keys[call.statement], call.count)
            )
            self.numbers.append(
                call_numbers.setdefault((place, call.function, call.number), len(call_numbers))
            )
        self.keys = [(self.numbers[step.call], keys[step.statement], step.count) for step in flow.steps]
        self.steps = dict(zip(self.keys, flow.steps, strict=True))
        self.statement_keys = set(keys)
        # Of one walk, in microseconds.
        self.cost = 4 * len(flow.steps)
        self.roots: dict[Key, Root] = {}

    def reads_of(self, step: FlowStep | None) -> list[Read]:
        return [self.flow.reads[index] for index in step.reads] if step and step.reads else _NO_READS


class _Walk:
    """Goes through one side's steps, and keeps the root of each variable whose value is not the other side's."""

    def __init__(self, side: Side) -> None:
        self._side = side
        self._bound: defaultdict[int, dict[str, Root]] = defaultdict(dict)
        self._changed: dict[str, Root] = {}
        # By call: the root of what a callee has just returned, of the branch that it is in, and of its last step.
        self._returned: dict[int, Root] = {}
        self._control: dict[int, Root] = {}
        self._last: dict[int, Root | None] = {}

    def run(self) -> Descent | None:
        side, lesser = self._side, None
        for index, (key, step) in enumerate(zip(side.keys, side.flow.steps, strict=True)):
            statement, caller = side.flow.statements[step.statement], side.flow.calls[step.call].caller
            if step.count == ENTRY:
                self._enter(index, key, step, statement)
            elif step.count == EXIT:
                root = self._result_of(key, step) or self._bound[step.call].get(_BUILT)
                if root and caller is not None:
                    self._returned[caller] = root
            elif root := self._run_statement(index, key, step, statement):
                side.roots[key] = root
                if self._is_write(statement):
                    return Descent(root, statement.site)
                lesser = lesser or (Descent(root, statement.site) if statement.writes else None)
        return lesser

    def _given(self, call: int, statement: FlowStatement) -> Root | None:
        """The earliest root among the values that the statement is given."""
        bound, caller = self._bound[call], self._side.flow.calls[call].caller
        roots = [bound[name] for name in statement.loads & bound.keys()] if bound else []
        if caller is not None and "<lambda>" in statement.site.function:
            roots += [root for name, root in self._bound[caller].items() if name in statement.loads]
        if call in self._returned:
            roots.append(self._returned[call])
        return min(roots, default=None, key=_index_of)

    def _handed_on(self, statement: FlowStatement) -> Root | None:
        """The same for what it takes from objects. Those are known only by name, so this is weaker."""
        changed = self._changed
        return min((changed[name] for name in statement.loads & changed.keys()), default=None, key=_index_of)

    def _note(self, call: int, statement: FlowStatement, root: Root | None) -> Root | None:
        self._returned.pop(call, None)
        self._last[call], bound = root, self._bound[call]
        for name in statement.binds:
            if root:
                bound[name] = root
            else:
                bound.pop(name, None)
        for name in statement.changes if root else ():
            assert root is not None
            self._changed.setdefault(name, root)
            # A constructor's result is what it has put in the new object.
            if statement.site.function.endswith(".__init__"):
                bound.setdefault(_BUILT, root)
        return root

    def _is_write(self, statement: FlowStatement) -> bool:
        raise NotImplementedError

    def _result_of(self, key: Key, step: FlowStep) -> Root | None:
        raise NotImplementedError

    def _enter(self, index: int, key: Key, step: FlowStep, entry: FlowStatement) -> None:
        raise NotImplementedError

    def _run_statement(self, index: int, key: Key, step: FlowStep, statement: FlowStatement) -> Root | None:
        raise NotImplementedError


class _Comparing(_Walk):
    def __init__(self, side: Side, other: Side, edited_lines: Collection[str]) -> None:
        super().__init__(side)
        self._other = other
        self._edited_lines = edited_lines

    def _is_write(self, statement: FlowStatement) -> bool:
        return statement.writes > 1

    def _result_of(self, key: Key, step: FlowStep) -> Root | None:
        twin = self._other.steps.get(key)
        if twin and twin.digest == step.digest and not step.outcome & Outcome.masked:
            return None
        return self._bound[step.call].get(RESULT) or self._last.get(step.call)

    def _enter(self, index: int, key: Key, step: FlowStep, entry: FlowStatement) -> None:
        call, twin = self._side.flow.calls[step.call], self._other.steps.get(key)
        if call.caller is None or (twin and twin.digest == step.digest and 0 not in step.digest):
            return
        calling = self._side.flow.statements[call.statement]
        calling_key = self._side.numbers[call.caller], calling.key, call.count
        own = self._as_root(index, calling_key, step, calling)
        if twin is None:
            is_skipped_there = calling_key not in self._other.steps and not own.is_edited
            root = (
                self._control.get(call.caller) if is_skipped_there else self._root(own, call.caller, calling)
            )
            if root:
                self._control[step.call] = root
            return
        for name, ours, theirs in zip(entry.binds, step.digest, twin.digest, strict=False):
            if (ours != theirs or not ours) and (
                root := self._root(own, call.caller, calling, ours != theirs)
            ):
                self._bound[step.call][name] = root

    def _run_statement(self, index: int, key: Key, step: FlowStep, statement: FlowStatement) -> Root | None:
        twin, call = self._other.steps.get(key), step.call
        if twin is None:
            root = self._control.get(call)
            if root is None and self._is_edited(statement):
                root = self._control[call] = self._as_root(index, key, step, statement)
            return self._note(call, statement, root)
        self._control.pop(call, None)
        differs = (step.digest, step.outcome) != (twin.digest, twin.outcome)
        root = None
        if differs or step.outcome & Outcome.masked:
            root = self._root(self._as_root(index, key, step, statement), call, statement, differs)
        if root and (step.outcome ^ twin.outcome) & (Outcome.entered | Outcome.raised):
            self._control[call] = root
        return self._note(call, statement, root)

    def _is_edited(self, statement: FlowStatement) -> bool:
        return (
            statement.key not in self._other.statement_keys
            and str(statement.site).lower() in self._edited_lines
        )

    def _as_root(self, index: int, key: Key, step: FlowStep, statement: FlowStatement) -> Root:
        reads, other_reads = self._side.reads_of(step), self._other.reads_of(self._other.steps.get(key))
        return Root(index, key, statement.site, reads, other_reads, self._is_edited(statement))

    def _root(self, own: Root, call: int, statement: FlowStatement, differs: bool = False) -> Root | None:
        """Unless it is known that the step `differs`, it needs a reason to."""
        if given := self._given(call, statement):
            return given
        if own.is_edited or own.differing or any(read.origin is Origin.call for read in own.reads):
            return own
        return self._handed_on(statement) or (own if differs else None)


class _Suspecting(_Walk):
    """With no difference to go by, takes each read of some origins for a root, and any branch for a write."""

    def __init__(self, side: Side, is_suspect: Callable[[Read], bool]) -> None:
        super().__init__(side)
        self._is_suspect = is_suspect
        # By call, the variables that a suspect branch may have set, or left alone.
        self._decided: defaultdict[int, set[str]] = defaultdict(set)

    def _is_write(self, statement: FlowStatement) -> bool:
        return statement.may_write

    def _result_of(self, key: Key, step: FlowStep) -> Root | None:
        return self._bound[step.call].get(RESULT)

    def _enter(self, index: int, key: Key, step: FlowStep, entry: FlowStatement) -> None:
        call = self._side.flow.calls[step.call]
        if call.caller is not None:
            calling = self._side.flow.statements[call.statement]
            if root := self._root(index, key, step, call.caller, calling):
                self._bound[step.call] |= dict.fromkeys(set(entry.binds) - {"self"}, root)

    def _run_statement(self, index: int, key: Key, step: FlowStep, statement: FlowStatement) -> Root | None:
        root = self._root(index, key, step, step.call, statement)
        decided = self._bound[step.call].keys() & statement.binds & self._decided[step.call]
        root = root or min((self._bound[step.call][name] for name in decided), default=None, key=_index_of)
        if root and statement.decides:
            self._decided[step.call] |= statement.decides
            self._bound[step.call] |= dict.fromkeys(statement.decides, root)
        return self._note(step.call, statement, root)

    def _root(self, index: int, key: Key, step: FlowStep, call: int, statement: FlowStatement) -> Root | None:
        reads = list(filter(self._is_suspect, self._side.reads_of(step)))
        own = Root(index, key, statement.site, reads, []) if reads else None
        return self._given(call, statement) or own or self._handed_on(statement)


def _index_of(root: Root) -> int:
    return root.place


def compare_flows(
    right: Side, wrong: Side, right_edits: Collection[str], wrong_edits: Collection[str]
) -> Work[tuple[Descent, bool] | None]:
    """The descent, and whether its root is as the wrong side saw it. The edits are lines, as "units.py:42"."""
    found = []
    descents = []
    for side, other, edits in (wrong, right, wrong_edits), (right, wrong, right_edits):
        yield side.cost
        descents.append(_Comparing(side, other, edits).run())
    for descent, is_wrong in zip(descents, (True, False), strict=True):
        if descent is None:
            continue
        # A value that one side set in a branch of its own comes out of nowhere on the other.
        root, seen = descent.root, set()
        while not root.is_explained and root.key not in seen:
            seen.add(root.key)
            if (earlier := (right if is_wrong else wrong).roots.get(root.key)) is None:
                break
            root, is_wrong = earlier, not is_wrong
        found.append((Descent(root, descent.write), is_wrong))
    return min(
        found,
        default=None,
        key=lambda each: (not each[0].root.is_explained, _place(each[0].root, wrong, right)),
    )


def _place(root: Root, wrong: Side, right: Side) -> int:
    """Its place among the wrong side's steps. An edited line is to be named as that side has it."""
    if root.key in wrong.steps:
        return wrong.keys.index(root.key)
    return root.place + len(wrong.keys) * (root.key in right.steps)


def find_suspect(side: Side, is_suspect: Callable[[Read], bool]) -> Descent | None:
    return _Suspecting(side, is_suspect).run() if any(map(is_suspect, side.flow.reads)) else None
