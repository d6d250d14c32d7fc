"""One exact encoding of object graphs, which serves checksums, diffs, rollback, transfers and saves."""

from tickwire.state.assets import asset
from tickwire.state.copying import copy
from tickwire.state.declarations import local, register
from tickwire.state.diff import Difference, diff
from tickwire.state.envelope import digest
from tickwire.state.follow import follow
from tickwire.state.libraries import libraries_of
from tickwire.state.limits import MAX_STATE_BYTES
from tickwire.state.paths import ABSENT, Step
from tickwire.state.reader import require_restorable, restore
from tickwire.state.writer import capture, checksum
