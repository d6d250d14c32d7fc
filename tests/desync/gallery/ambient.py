"""Steps that ask the machine for a number."""

import random
import secrets
import time
import uuid
from datetime import datetime

import numpy as np

from tests.desync.gallery.base import GalleryGame


class GlobalRandom(GalleryGame):
    def act(self, tick):
        self.units[7].hp -= random.uniform(1, 6)  # blamed


class NumpyRandom(GalleryGame):
    def act(self, tick):
        self.units[7].hp -= np.random.uniform(1, 6)  # blamed


class Uuid(GalleryGame):
    def act(self, tick):
        self.value = uuid.uuid4().hex  # blamed


class Secrets(GalleryGame):
    def act(self, tick):
        self.value = secrets.token_hex()  # blamed


class RandomFixed(GalleryGame):
    def act(self, tick):
        self.units[7].hp -= self.rng.uniform(1, 6)
        self.value = self.rng.getrandbits(128)


class Clock(GalleryGame):
    def act(self, tick):
        self.value = time.perf_counter_ns()  # blamed


class RareClock(GalleryGame):
    """No short run differs."""

    def act(self, tick):
        if datetime.now().year < 2000:  # blamed
            self.value += 1


class ClockFixed(GalleryGame):
    def act(self, tick):
        self.value = tick.number * tick.dt
