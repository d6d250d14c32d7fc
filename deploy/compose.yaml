# Two relays, Valkey and two workers on one machine. Open UDP ports 7778 and 7780 to the players.
# docs/service.md says how to start it.
name: tickwire

x-tickwire: &tickwire
  build:
    context: ..
    dockerfile: deploy/Dockerfile
    additional_contexts:
      game: ${GAME_FOLDER:?the full path of the folder with your game}
  restart: unless-stopped

x-relay: &relay
  <<: *tickwire
  depends_on: [valkey]
  environment:
    TICKWIRE_RELAY_TOKEN: ${TOKEN:?a long random secret}
    # Set it if players get TOKEN, to host matches of their own.
    TICKWIRE_WORKER_TOKEN: ${WORKER_TOKEN:-}
    TICKWIRE_RELAY_REDIS: valkey://valkey:6379

services:
  valkey:
    image: valkey/valkey:9
    # The relays write everything again after a restart. It has no password, so its port is not published.
    command: [valkey-server, --save, ""]
    restart: unless-stopped

  relay-1:
    <<: *relay
    command: >-
      relay --port 7778 --public ${PUBLIC_HOST:?the address at which players reach this machine}
      --metrics-port 9100 --metrics-bind 0.0.0.0
    ports: ["7778:7778/udp"]

  relay-2:
    <<: *relay
    command: relay --port 7780 --public ${PUBLIC_HOST} --metrics-port 9100 --metrics-bind 0.0.0.0
    ports: ["7780:7780/udp"]

  worker:
    <<: *tickwire
    depends_on: [relay-1, relay-2]
    command: >-
      serve ${GAME:-game.py} --max-players ${MAX_PLAYERS:-4} --drain-seconds 600
      --metrics-port 9100 --metrics-bind 0.0.0.0
    environment:
      TICKWIRE_RELAY: ${WORKER_TOKEN:-${TOKEN}}@relay-1:7778 ${WORKER_TOKEN:-${TOKEN}}@relay-2:7780
    # Longer than the drain.
    stop_grace_period: 610s
    deploy:
      # One for each core.
      replicas: ${WORKERS:-2}
