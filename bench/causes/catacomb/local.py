"""What belongs to this computer: preferences, the camera, the keys and the loudspeaker."""

import json
from dataclasses import dataclass
from pathlib import Path

import pygame

pygame.init()
FOLDER = Path(__file__).parent


@dataclass
class Preferences:
    volume: int = 7
    gore: bool = True
    particles: int = 3
    fps: int = 60


saved = FOLDER / "preferences.json"
prefs = Preferences(**json.loads(saved.read_text())) if saved.exists() else Preferences()
camera = pygame.Rect(0, 0, 640, 320)
held_keys = set()
channels = {}


def play_sound(name):
    if prefs.volume > 0:
        channels[name] = prefs.volume / 10
