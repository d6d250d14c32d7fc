"""This machine's own addresses, read from the operating system. Nothing is sent to find them."""

import ipaddress

import ifaddr
import psutil

Interface = ipaddress.IPv4Interface | ipaddress.IPv6Interface

# Bridges to containers and virtual machines have private addresses that no other machine can reach.
_INTERNAL_ADAPTERS = ("docker", "br-", "virbr", "vbox", "vmnet", "virtualbox", "vmware", "hyper-v", "lxc")


def own_interfaces() -> list[Interface]:
    """Best first: the local network, then public addresses, then IPv6, and loopback last.

    An adapter that is unplugged or switched off may keep its last address, which is left out.
    """
    try:
        adapters = list(ifaddr.get_adapters())
        # psutil alone would not do: on Windows it has neither an adapter's description nor an IPv6 prefix.
        down = {name for name, stats in psutil.net_if_stats().items() if not stats.isup}
    except OSError:
        return []
    ranked = []
    for adapter in adapters:
        internal = adapter.nice_name.lower().startswith(_INTERNAL_ADAPTERS)
        for entry in adapter.ips:
            if entry.nice_name in down:
                continue
            ip = ipaddress.ip_address(entry.ip if isinstance(entry.ip, str) else entry.ip[0])
            # Windows gives 255 for a prefix that it does not know.
            found = ipaddress.ip_interface(f"{ip}/{min(entry.network_prefix, ip.max_prefixlen)}")
            # A link-local IPv6 address needs a scope, which means nothing on another machine.
            if not (ip.version == 6 and ip.is_link_local):
                ranked.append(((ip.is_loopback, internal, ip.is_link_local, ip.version, ip.is_global), found))
    return [found for _, found in sorted(ranked, key=lambda pair: pair[0])]
