"""Kernels for the coordinates (u, v, d) of the point S(u, v) + d n(u, v).

S is a bicubic B-spline with a square of control points, centred on u = v = 0, and n is its unit normal. S has
two continuous derivatives, so the coordinates' Jacobian is continuous on every leaf (a surface of one d).
"""

import math

from trocar.core.arrays import Floats, kernel

Triple = tuple[float, float, float]
Weights = tuple[float, float, float, float]

_NEWTON_STEPS = 12
_SETTLED_MM = 0.01
"""Newton's method squares its error, so after a step this short it is well under a micrometre."""


@kernel(fastmath=True)
def dot(a: Triple, b: Triple) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@kernel(fastmath=True)
def cross(a: Triple, b: Triple) -> Triple:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@kernel(fastmath=True)
def mix(p: float, a: Triple, q: float, b: Triple) -> Triple:
    return p * a[0] + q * b[0], p * a[1] + q * b[1], p * a[2] + q * b[2]


@kernel(fastmath=True)
def _basis(place_mm: float, knot_mm: float, count: int) -> tuple[int, Weights, Weights, Weights]:
    """The first of four control points, and their weights in the value and its two derivatives."""
    rate = 1 / knot_mm
    place = place_mm * rate + (count - 3) / 2
    first = min(max(int(place), 0), count - 4)
    t = place - first
    s = 1 - t
    value = s * s * s / 6, (t / 2 - 1) * t * t + 2 / 3, (s / 2 - 1) * s * s + 2 / 3, t * t * t / 6
    slope = -s * s / 2 * rate, (1.5 * t - 2) * t * rate, (2 - 1.5 * s) * s * rate, t * t / 2 * rate
    rate *= rate
    return first, value, slope, (s * rate, (3 * t - 2) * rate, (3 * s - 2) * rate, t * rate)


@kernel(fastmath=True)
def _jet(
    controls: Floats, knot_mm: float, u: float, v: float
) -> tuple[Triple, Triple, Triple, Triple, Triple, Triple]:
    """S and its derivatives by u, v, uu, uv and vv."""
    row, a, da, dda = _basis(u, knot_mm, len(controls))
    column, b, db, ddb = _basis(v, knot_mm, len(controls))
    s = su = sv = suu = suv = svv = (0.0, 0.0, 0.0)
    for i in range(4):
        line = slope = bend = (0.0, 0.0, 0.0)
        for j in range(4):
            p, q = row + i, column + j
            point = controls[p, q, 0], controls[p, q, 1], controls[p, q, 2]
            line, slope = mix(1.0, line, b[j], point), mix(1.0, slope, db[j], point)
            bend = mix(1.0, bend, ddb[j], point)
        s, su, suu = mix(1.0, s, a[i], line), mix(1.0, su, da[i], line), mix(1.0, suu, dda[i], line)
        sv, suv, svv = mix(1.0, sv, a[i], slope), mix(1.0, suv, da[i], slope), mix(1.0, svv, a[i], bend)
    return s, su, sv, suu, suv, svv


@kernel()
def locate(controls: Floats, knot_mm: float, point: Floats, u: float, v: float) -> Triple:
    """The point's coordinates, by Newton's method from (u, v). NaN off the square or beyond a fold."""
    half_mm = (len(controls) - 3) * knot_mm / 2
    for _ in range(_NEWTON_STEPS):
        if not (abs(u) <= half_mm and abs(v) <= half_mm):
            break
        s, su, sv, suu, suv, svv = _jet(controls, knot_mm, u, v)
        off = point[0] - s[0], point[1] - s[1], point[2] - s[2]
        a, b, c = dot(su, su) - dot(off, suu), dot(su, sv) - dot(off, suv), dot(sv, sv) - dot(off, svv)
        determinant = a * c - b * b
        if not (a > 0 and determinant > 0):
            break
        along_u, along_v = dot(off, su), dot(off, sv)
        du, dv = (c * along_u - b * along_v) / determinant, (a * along_v - b * along_u) / determinant
        u, v = u + du, v + dv
        if abs(du) + abs(dv) < _SETTLED_MM:
            normal = cross(su, sv)
            return u, v, dot(off, normal) / math.sqrt(dot(normal, normal))
    return math.nan, math.nan, math.nan


@kernel(error_model="numpy")
def leaf_frame(
    controls: Floats, knot_mm: float, heading_rad: float, uvd: Triple, pose: Floats, rates: Floats
) -> None:
    """Fill the `pose` at (u, v, d), with z on the normal and y along the heading, and its `rates`.

    Those are 5 x 3. The first three rows are the gradients of u, v and d. The last two are the frame's turn
    for a millimetre of u and of v.
    """
    s, su, sv, suu, suv, svv = _jet(controls, knot_mm, uvd[0], uvd[1])
    normal = cross(su, sv)
    shrink = 1 / math.sqrt(dot(normal, normal))
    normal = mix(shrink, normal, 0.0, normal)
    nu = mix(shrink, cross(suu, sv), shrink, cross(su, suv))
    nv = mix(shrink, cross(suv, sv), shrink, cross(su, svv))
    nu, nv = mix(1.0, nu, -dot(nu, normal), normal), mix(1.0, nv, -dot(nv, normal), normal)
    xu, xv = mix(1.0, su, uvd[2], nu), mix(1.0, sv, uvd[2], nv)
    volume = dot(cross(xu, xv), normal)
    of_u, of_v = cross(xv, normal), cross(normal, xu)

    cosine, sine = math.cos(heading_rad), math.sin(heading_rad)
    ahead = mix(cosine, su, sine, sv)
    length = math.sqrt(dot(ahead, ahead))
    ahead = mix(1 / length, ahead, 0.0, ahead)
    across = cross(ahead, normal)
    turn_u = mix(1.0, cross(normal, nu), -dot(across, mix(cosine, suu, sine, suv)) / length, normal)
    turn_v = mix(1.0, cross(normal, nv), -dot(across, mix(cosine, suv, sine, svv)) / length, normal)
    for axis in range(3):
        pose[axis, 0], pose[axis, 1], pose[axis, 2] = across[axis], ahead[axis], normal[axis]
        pose[axis, 3] = s[axis] + uvd[2] * normal[axis]
        rates[0, axis], rates[1, axis], rates[2, axis] = (
            of_u[axis] / volume,
            of_v[axis] / volume,
            normal[axis],
        )
        rates[3, axis], rates[4, axis] = turn_u[axis], turn_v[axis]


@kernel()
def _turned(vector: Triple, turn: Triple) -> Triple:
    """Rodrigues' formula, for a rotation vector."""
    angle, once = math.sqrt(dot(turn, turn)) + 1e-9, cross(turn, vector)
    change = mix(math.sin(angle) / angle, once, (1 - math.cos(angle)) / angle**2, cross(turn, once))
    return mix(1.0, vector, 1.0, change)


@kernel()
def tilt(tilts: Floats, knot_mm: float, u: float, v: float, pose: Floats, rates: Floats) -> None:
    """Turn a `leaf_frame` and its rates of turn by the rotation vector that the spline `tilts` has here."""
    turn, by_u, by_v = _jet(tilts, knot_mm, u, v)[:3]
    for axis in range(3):
        pose[0, axis], pose[1, axis], pose[2, axis] = _turned(
            (pose[0, axis], pose[1, axis], pose[2, axis]), turn
        )
    for row, change in ((3, by_u), (4, by_v)):
        carried = _turned((rates[row, 0], rates[row, 1], rates[row, 2]), turn)
        own = mix(1.0, change, 0.5, cross(turn, change))  # Within 2% for a turn of 0.3 rad.
        rates[row, 0], rates[row, 1], rates[row, 2] = mix(1.0, carried, 1.0, own)


@kernel()
def values(controls: Floats, knot_mm: float, uv: Floats, found: Floats) -> None:
    """Fill a row for each place with the spline's value."""
    for row in range(len(uv)):
        found[row, 0], found[row, 1], found[row, 2] = _jet(controls, knot_mm, uv[row, 0], uv[row, 1])[0]


@kernel(error_model="numpy")
def survey(controls: Floats, knot_mm: float, uv: Floats, found: Floats) -> None:
    """Fill a row for each place: the point, the normal, two curvatures and two stretches."""
    for row in range(len(uv)):
        s, su, sv, suu, suv, svv = _jet(controls, knot_mm, uv[row, 0], uv[row, 1])
        normal = cross(su, sv)
        area = math.sqrt(dot(normal, normal))
        e, f, g = dot(su, su), dot(su, sv), dot(sv, sv)
        a, b, c = dot(suu, normal) / area, dot(suv, normal) / area, dot(svv, normal) / area
        mean = (2 * f * b - e * c - g * a) / (2 * area**2)
        spread = math.sqrt(max(mean**2 - (a * c - b * b) / area**2, 0.0))
        shear = math.hypot((e - g) / 2, f)
        for axis in range(3):
            found[row, axis], found[row, 3 + axis] = s[axis], normal[axis] / area
        found[row, 6], found[row, 7] = mean - spread, mean + spread
        found[row, 8], found[row, 9] = math.sqrt(abs((e + g) / 2 - shear)), math.sqrt((e + g) / 2 + shear)
