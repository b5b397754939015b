"""Plane geometry for word quads."""

import math
from typing import NamedTuple

from pageline.documents.model import Quad


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float


class Affine(NamedTuple):
    """Maps (x, y) to (a x + c y + e, b x + d y + f), as a PDF matrix does."""

    a: float = 1
    b: float = 0
    c: float = 0
    d: float = 1
    e: float = 0
    f: float = 0

    def then(self, after: "Affine") -> "Affine":
        a, b, c, d, e, f = after
        return Affine(
            a * self.a + c * self.b,
            b * self.a + d * self.b,
            a * self.c + c * self.d,
            b * self.c + d * self.d,
            a * self.e + c * self.f + e,
            b * self.e + d * self.f + f,
        )

    def apply(self, quad: Quad) -> Quad:
        a, b, c, d, e, f = self
        x0, y0, x1, y1, x2, y2, x3, y3 = quad
        return (
            *(round(a * x0 + c * y0 + e, 2), round(b * x0 + d * y0 + f, 2)),
            *(round(a * x1 + c * y1 + e, 2), round(b * x1 + d * y1 + f, 2)),
            *(round(a * x2 + c * y2 + e, 2), round(b * x2 + d * y2 + f, 2)),
            *(round(a * x3 + c * y3 + e, 2), round(b * x3 + d * y3 + f, 2)),
        )


def rotation(degrees: float) -> Affine:
    """Clockwise about the origin, where y grows downwards."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return Affine(cos, sin, -sin, cos)


def box_quad(left: float, top: float, right: float, bottom: float) -> Quad:
    return left, top, right, top, right, bottom, left, bottom


def bounds(quad: Quad) -> Box:
    return Box(min(quad[0::2]), min(quad[1::2]), max(quad[0::2]), max(quad[1::2]))


def direction(quad: Quad) -> float:
    """The clockwise angle of a word's baseline, in degrees."""
    return math.degrees(math.atan2(quad[3] - quad[1], quad[2] - quad[0]))


def thickness(quad: Quad) -> float:
    """A word's height, as it is read."""
    return math.dist(quad[0:2], quad[6:8])
