from tickwire.state.attributes import Attributes
from tickwire.state.core import Core


def cores() -> dict[type, Core]:
    return {}


def is_built_in(cls: type) -> bool:
    return False


def attributes_class(cls: type) -> type[Attributes]:
    return Attributes
