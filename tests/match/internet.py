"""Machines at addresses of a test's choice. A global one is only a label on the virtual network."""

HOME, ABROAD, FAR_ABROAD = "192.0.2.1", "11.0.0.1", "12.0.0.1"


def at(net, ip):
    """Pass it as `network=`."""
    medium = net.drifting(1)
    medium.open = lambda bind, port: net.open(ip, port)
    return medium
