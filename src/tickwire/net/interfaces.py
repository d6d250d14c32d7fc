"""This machine's own addresses, read from the operating system. Nothing is sent to find them."""

import ipaddress

import ifaddr

Interface = ipaddress.IPv4Interface | ipaddress.IPv6Interface

# Bridges to containers and virtual machines have private addresses that no other machine can reach.
_INTERNAL_ADAPTERS = ("docker", "br-", "virbr", "vbox", "vmnet", "virtualbox", "vmware", "hyper-v", "lxc")


def own_interfaces() -> list[Interface]:
    """Best first: the local network, then public addresses, then IPv6, and loopback last."""
    try:
        adapters = list(ifaddr.get_adapters())
    except OSError:
        return []
    ranked = []
    for adapter in adapters:
        internal = adapter.nice_name.lower().startswith(_INTERNAL_ADAPTERS)
        for entry in adapter.ips:
            host = entry.ip if isinstance(entry.ip, str) else entry.ip[0]
            found = ipaddress.ip_interface(f"{host}/{entry.network_prefix}")
            ip = found.ip
            # A link-local IPv6 address needs a scope, which means nothing on another machine.
            if not (ip.version == 6 and ip.is_link_local):
                ranked.append(((ip.is_loopback, internal, ip.is_link_local, ip.version, ip.is_global), found))
    return [found for _, found in sorted(ranked, key=lambda pair: pair[0])]
