"""Drawing triangles, and lighting them as wet tissue."""

import math

import numpy as np
from numpy.typing import NDArray

from trocar.core.arrays import Floats, Ints, kernel

_ON_EDGE = -1e-9


@kernel(fastmath=True)
def rasterise(points: Floats, faces: Ints, height: int, width: int) -> tuple[Floats, Ints, Floats]:
    """Each pixel's disparity (0 if empty), nearest face (-1 if empty) and that face's corner weights.

    A point is a column, a row and a disparity. Disparity is linear across a projected triangle, as depth is
    not. Faces with a corner behind the camera are left out.
    """
    disparity = np.zeros((height, width))
    nearest = np.full((height, width), -1)
    weights = np.empty((height, width, 3))
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        xa, ya, da = points[a, 0], points[a, 1], points[a, 2]
        xb, yb, db = points[b, 0], points[b, 1], points[b, 2]
        xc, yc, dc = points[c, 0], points[c, 1], points[c, 2]
        area = (xb - xa) * (yc - ya) - (xc - xa) * (yb - ya)
        if min(da, db, dc) <= 0 or area == 0:
            continue
        first_x, last_x = math.ceil(max(min(xa, xb, xc), 0)), math.floor(min(max(xa, xb, xc), width - 1))
        first_y, last_y = math.ceil(max(min(ya, yb, yc), 0)), math.floor(min(max(ya, yb, yc), height - 1))
        for y in range(first_y, last_y + 1):
            for x in range(first_x, last_x + 1):
                wa = ((xb - x) * (yc - y) - (xc - x) * (yb - y)) / area
                wb = ((xc - x) * (ya - y) - (xa - x) * (yc - y)) / area
                wc = 1 - wa - wb
                here = wa * da + wb * db + wc * dc
                if min(wa, wb, wc) >= _ON_EDGE and here > disparity[y, x]:
                    disparity[y, x] = here
                    nearest[y, x] = face
                    weights[y, x, 0] = wa * da / here
                    weights[y, x, 1] = wb * db / here
                    weights[y, x, 2] = wc * dc / here
    return disparity, nearest, weights


@kernel()
def vertex_normals(vertices: Floats, faces: Ints) -> Floats:
    """Means of the adjoining faces' normals, weighted by area."""
    normals = np.zeros_like(vertices)
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        for axis in range(3):
            i, j = (axis + 1) % 3, (axis + 2) % 3
            part = (vertices[b, i] - vertices[a, i]) * (vertices[c, j] - vertices[a, j])
            part -= (vertices[b, j] - vertices[a, j]) * (vertices[c, i] - vertices[a, i])
            for corner in (a, b, c):
                normals[corner, axis] += part
    for vertex in range(len(normals)):
        length = math.sqrt(normals[vertex, 0] ** 2 + normals[vertex, 1] ** 2 + normals[vertex, 2] ** 2)
        for axis in range(3):
            normals[vertex, axis] /= length + 1e-30
    return normals


@kernel(fastmath=True)
def _unit(x: float, y: float, z: float) -> tuple[float, float, float]:
    scale = 1 / math.sqrt(x * x + y * y + z * z + 1e-30)
    return x * scale, y * scale, z * scale


@kernel(fastmath=True)
def shade(
    radiance: NDArray[np.float32],
    nearest: Ints,
    weights: Floats,
    faces: Ints,
    corners: Floats,
    texture: NDArray[np.float32],
    finish: tuple[float, float, float, float],
    eye_x_mm: float,
    lamp_mm: tuple[float, float, float],
) -> None:
    """Light the pixels whose `nearest` indexes `faces`: Lambert's law plus a Blinn-Phong highlight.

    `corners` holds each vertex's position, normal and texel. `texture` tiles, has a power of two as its side,
    and holds red, green, blue and two slopes. `finish` is contrast, ripple, gloss and shininess.
    """
    contrast, ripple, gloss, shininess = finish
    wrap = len(texture) - 1
    at, texel = np.empty(8), np.empty(5)
    for y in range(nearest.shape[0]):
        for x in range(nearest.shape[1]):
            face = nearest[y, x]
            if not 0 <= face < len(faces):
                continue
            a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
            wa, wb, wc = weights[y, x, 0], weights[y, x, 1], weights[y, x, 2]
            for k in range(8):
                at[k] = wa * corners[a, k] + wb * corners[b, k] + wc * corners[c, k]
            u, v = math.floor(at[6]), math.floor(at[7])
            du, dv = at[6] - u, at[7] - v
            u0, u1, v0, v1 = u & wrap, (u + 1) & wrap, v & wrap, (v + 1) & wrap
            for k in range(5):
                upper = (1 - du) * texture[v0, u0, k] + du * texture[v0, u1, k]
                lower = (1 - du) * texture[v1, u0, k] + du * texture[v1, u1, k]
                texel[k] = (1 - dv) * upper + dv * lower
            lx, ly, lz = lamp_mm[0] - at[0], lamp_mm[1] - at[1], lamp_mm[2] - at[2]
            irradiance = 1 / (lx * lx + ly * ly + lz * lz)
            lx, ly, lz = _unit(lx, ly, lz)
            ex, ey, ez = _unit(eye_x_mm - at[0], -at[1], -at[2])
            hx, hy, hz = _unit(lx + ex, ly + ey, lz + ez)
            # Light scatters beneath the wet film, so the film's ripples move highlights and nothing else.
            diffuse = 0.15 + 0.85 * abs(at[3] * lx + at[4] * ly + at[5] * lz)
            nx, ny, nz = _unit(at[3] + ripple * texel[3], at[4] + ripple * texel[4], at[5])
            off_peak = shininess * (1 - abs(nx * hx + ny * hy + nz * hz))
            highlight = gloss * math.exp(-off_peak) if off_peak < 12 else 0.0
            for k in range(3):
                albedo = max(0.02, 1 + contrast * texel[k])
                radiance[y, x, k] *= irradiance * diffuse * albedo
                radiance[y, x, k] += irradiance * highlight
