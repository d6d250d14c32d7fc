# One image for relays and workers. Its context is the root of the clone, and `game` is your game's folder:
#   docker build -f deploy/Dockerfile --build-context game=../mygame -t mygame .
FROM python:3.13-slim

COPY pyproject.toml README.md LICENSE /opt/tickwire/
COPY src /opt/tickwire/src
# "demos" brings pygame-ce, which many games import beside their rules.
RUN pip install --no-cache-dir "/opt/tickwire[relay,demos]"

WORKDIR /game
COPY --from=game . .
RUN if [ -f requirements.txt ]; then pip install --no-cache-dir -r requirements.txt; fi

USER 65534
ENV PYTHONUNBUFFERED=1
# With no shell in between, SIGTERM reaches the worker, which then drains.
ENTRYPOINT ["tickwire"]
