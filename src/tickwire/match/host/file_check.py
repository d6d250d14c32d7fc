"""The host compares each joiner's source and data files with its own, and tells both if they differ."""

from weakref import WeakKeyDictionary

from tickwire.desync.fingerprints import differing_files
from tickwire.lockstep.member import Member
from tickwire.lockstep.router import Router
from tickwire.match import messages


class FileCheck:
    def __init__(self, router: Router) -> None:
        self._router = router
        self._fingerprints: WeakKeyDictionary[Member, dict[str, int]] = WeakKeyDictionary()

    def handle(self, member: Member, message: messages.ToHost) -> None:
        if not isinstance(message, messages.Files) or member in self._fingerprints:
            return
        self._fingerprints[member] = message.fingerprints
        host = next(each for each in self._router.members if each.player == self._router.host)
        if message.is_joining and (files := self.differing(host, member)):
            messages.send(member.link, messages.OtherFiles(host.player, files))
            messages.send(host.link, messages.OtherFiles(member.player, files))

    def differing(self, first: Member, second: Member) -> tuple[str, ...]:
        return differing_files(self._fingerprints.get(first, {}), self._fingerprints.get(second, {}))
