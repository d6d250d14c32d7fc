"""Arithmetic whose last bit depends on the CPU or on the version of Python."""

import math
import random

import tickwire as tw
from tests.desync.gallery.base import GalleryGame

# glibc's two maths libraries disagree on about one input in a thousand. These are some of them.
ANGLE = 0.7227612016480904
BASE = 19.49
GAUSS_SEED = 4010


class Sine(GalleryGame):
    def act(self, tick):
        self.value = math.sin(ANGLE)  # blamed


class SineFixed(GalleryGame):
    def act(self, tick):
        self.value = tw.math.sin(ANGLE)


class Power(GalleryGame):
    def act(self, tick):
        self.value = BASE**1.5  # blamed


class PowerFixed(GalleryGame):
    def act(self, tick):
        self.value = BASE * math.sqrt(BASE)


class Gauss(GalleryGame):
    def act(self, tick):
        self.value = random.Random(GAUSS_SEED).gauss(0, 1)  # blamed


class GaussFixed(GalleryGame):
    def act(self, tick):
        self.value = tw.Random(GAUSS_SEED).gauss(0, 1)


class FloatSum(GalleryGame):
    def act(self, tick):
        self.value = sum([0.1] * 10)  # blamed


class FloatSumFixed(GalleryGame):
    def act(self, tick):
        self.value = math.fsum([0.1] * 10) + sum([1, 2, True]) + sum([0.5, 0.25])
