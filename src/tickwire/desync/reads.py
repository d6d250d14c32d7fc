"""Tells what a statement is about to read from outside the game."""

import ast
import functools
import os
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any

from tickwire.desync.flow import Origin, Read
from tickwire.desync.hazards import ROUNDING_KINDS, Kind, classify
from tickwire.desync.lookup import Place, Scope
from tickwire.desync.sites import Site, plain
from tickwire.desync.sources import GameSources, Privacy, file_names_in, function_of, privacy_of
from tickwire.desync.statements import Chain, Function, Statement, Uses
from tickwire.desync.summaries import Summariser
from tickwire.desync.values import describe, is_mutable
from tickwire.state import ABSENT

# A longer name or value loses its middle.
MAX_READ_CHARS = 60

_ROUNDING = {*ROUNDING_KINDS, Kind.summing, Kind.array_sort}
_TOLD_OTHERWISE = Kind.environment, Kind.file
_CODE = FunctionType, BuiltinFunctionType, MethodType, ModuleType, type
PRIVATE = Origin.environment, Origin.file, Origin.loaded_environment, Origin.loaded_file
_LOADED = {Privacy.environment: Origin.loaded_environment, Privacy.file: Origin.loaded_file}
_DIRECT = {Privacy.environment: Origin.environment, Privacy.file: Origin.file}


class ReadFinder:
    """`private_values` has, by name, what was read and may be shown on this machine alone."""

    def __init__(self, sources: GameSources, summariser: Summariser) -> None:
        self.private_values: dict[str, str] = {}
        self._sources = sources
        self._summariser = summariser
        self._fixed: dict[Statement, list[Read]] = {}
        self._origins: dict[int, Origin] = {}
        self._known: dict[tuple[int, int], tuple[Read, Any]] = {}

    def forget_objects(self) -> None:
        """Between two runs, which make their own."""
        self._summariser.outside.clear()
        self._origins.clear()
        self._known.clear()

    def find(self, function: Function, statement: Statement, scope: Scope) -> list[Read]:
        if statement not in self._fixed:
            self._fixed[statement] = self._told_by_text(statement)
        found = (self._read(function, chain, scope) for chain in statement.uses.read)
        return [*self._fixed[statement], *filter(None, found)]

    def _told_by_text(self, statement: Statement) -> list[Read]:
        uses = statement.uses
        reads = [Read(Origin.order, _name(ast.unparse(node)), node.lineno) for node in uses.iterated_sets]
        nodes = [node for each in statement.nodes for node in ast.walk(each)]
        # In a comprehension there is no object to ask.
        unseen = uses.loads & self._sources.local_attributes - {chain.name for chain in uses.read}
        attributes = (node for node in nodes if isinstance(node, ast.Attribute) and f".{node.attr}" in unseen)
        reads += [Read(Origin.local_attribute, _name(ast.unparse(node)), node.lineno) for node in attributes]
        if privacy := privacy_of(uses, {}):
            calls = (node for node in nodes if isinstance(node, ast.Call))
            call = next((each for each in calls if privacy_of(Uses([each]), {})), None)
            if call:
                reads.append(
                    Read(_DIRECT[privacy], _name(ast.unparse(call)), call.lineno, files=file_names_in(nodes))
                )
        return reads

    def _read(self, function: Function, chain: Chain, scope: Scope) -> Read | None:
        value, place, is_whole = scope.find(chain)
        if chain.is_called:
            return self._call(chain, value) if is_whole else None
        if chain.is_iterated and type(value) in (set, frozenset) and is_whole and len(value) > 1:
            return Read(Origin.order, _name(chain.text), chain.line)
        origin = self._origin(function, chain, place, scope)
        if origin is None or isinstance(value, _CODE) or value is os.environ:
            return None
        if known := self._known.get((id(chain), id(value))):
            return known[0]
        name, summariser = _name(chain.text), self._summariser
        if origin not in PRIVATE and self._sources.loads_unnamed and not self._sources.has_literal(value):
            origin = (
                _LOADED[self._sources.loads_unnamed] if type(value) in (int, float, list, tuple) else origin
            )
        files = self._sources.files_behind(chain.names) if origin is Origin.loaded_file else ()
        text = "" if origin in PRIVATE or not is_whole else summariser.public_text(value)
        if not text and is_whole:
            self.private_values[name] = plain(describe(value, 1), MAX_READ_CHARS)
        line = (
            function.entry.line
            if origin is Origin.default and chain.root in function.shared_defaults
            else chain.line
        )
        read = Read(origin, name, line, summariser.mark(value), plain(text, MAX_READ_CHARS), files=files)
        if value is not ABSENT and is_mutable(value) and origin is not Origin.local_attribute:
            summariser.outside[id(value)], self._origins[id(value)] = value, origin
        self._known[id(chain), id(value)] = read, value
        return read

    def _origin(self, function: Function, chain: Chain, place: Place | None, scope: Scope) -> Origin | None:
        if place is Place.local_attribute:
            return Origin.local_attribute
        if place is Place.environment:
            return Origin.environment
        if place is None:
            if chain.root in function.shared_defaults:
                return Origin.default
            return self._origins.get(id(scope.variables.get(chain.root)))
        names = chain.names
        if privacy := next(filter(None, map(self._sources.private_names.get, names)), None):
            return _LOADED[privacy]
        changing = self._sources.changing_names
        return Origin.constant if changing.isdisjoint(names[-2:]) else Origin.variable

    def _call(self, chain: Chain, callee: Any) -> Read | None:
        name = _name(f"{chain.text}()")
        if isinstance(callee, functools._lru_cache_wrapper):
            code = getattr(callee.__wrapped__, "__code__", None)
            if code and (cached := function_of(code)) and self._may_go_stale(cached):
                return Read(Origin.cache, name, chain.line, site=Site.of(code, code.co_firstlineno))
        elif callable(callee) and (known := classify(callee)) and known[0] not in _TOLD_OTHERWISE:
            return Read(Origin.maths if known[0] in _ROUNDING else Origin.call, name, chain.line)
        return None

    def _may_go_stale(self, cached: Function) -> bool:
        """A cache is harmless if its function looks neither inside its arguments nor at anything that changes."""
        changing = self._sources.changing_names
        return any(
            len(chain.steps) > chain.is_called
            if chain.root in cached.parameters
            else not chain.is_called and chain.name.lstrip(".") in changing - cached.uses.binds
            for chain in cached.uses.read
        )


def _name(text: str) -> str:
    return plain(text, MAX_READ_CHARS)
