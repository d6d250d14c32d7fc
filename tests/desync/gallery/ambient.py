"""Steps that ask the machine for a number."""

import random
import secrets
import time
import uuid
from datetime import datetime

import numpy as np

from tests.desync.gallery.base import Exhibit


class GlobalRandom(Exhibit):
    def act(self, tick):
        self.units[7].hp -= random.uniform(1, 6)  # guilty


class NumpyRandom(Exhibit):
    def act(self, tick):
        self.units[7].hp -= np.random.uniform(1, 6)  # guilty


class Uuid(Exhibit):
    def act(self, tick):
        self.value = uuid.uuid4().hex  # guilty


class Secrets(Exhibit):
    def act(self, tick):
        self.value = secrets.token_hex()  # guilty


class RandomFixed(Exhibit):
    def act(self, tick):
        self.units[7].hp -= self.rng.uniform(1, 6)
        self.value = self.rng.getrandbits(128)


class Clock(Exhibit):
    def act(self, tick):
        self.value = time.perf_counter_ns()  # guilty


class RareClock(Exhibit):
    """No short run differs."""

    def act(self, tick):
        if datetime.now().year < 2000:  # guilty
            self.value += 1


class ClockFixed(Exhibit):
    def act(self, tick):
        self.value = tick.number * tick.dt
