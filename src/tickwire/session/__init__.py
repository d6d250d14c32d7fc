"""host, join, serve and connect: protocol code joined to a socket."""
