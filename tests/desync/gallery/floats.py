"""Arithmetic whose last bit depends on the CPU or on the version of Python."""

import math
import random

import tickwire as tw
from tests.desync.gallery.base import Exhibit

# glibc's two maths libraries disagree on about one input in a thousand. These are some of them.
ANGLE = 0.7227612016480904
BASE = 19.49
GAUSS_SEED = 4010


class Sine(Exhibit):
    def act(self, tick):
        self.value = math.sin(ANGLE)  # guilty


class SineFixed(Exhibit):
    def act(self, tick):
        self.value = tw.math.sin(ANGLE)


class Power(Exhibit):
    def act(self, tick):
        self.value = BASE**1.5  # guilty


class PowerFixed(Exhibit):
    def act(self, tick):
        self.value = BASE * math.sqrt(BASE)


class Gauss(Exhibit):
    def act(self, tick):
        self.value = random.Random(GAUSS_SEED).gauss(0, 1)  # guilty


class GaussFixed(Exhibit):
    def act(self, tick):
        self.value = tw.Random(GAUSS_SEED).gauss(0, 1)


class FloatSum(Exhibit):
    def act(self, tick):
        self.value = sum([0.1] * 10)  # guilty


class FloatSumFixed(Exhibit):
    def act(self, tick):
        self.value = math.fsum([0.1] * 10) + sum([1, 2, True]) + sum([0.5, 0.25])
