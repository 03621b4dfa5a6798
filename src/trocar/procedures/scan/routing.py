"""The way from one place to another at the hover height, around keep-outs and within the region."""

import numpy as np
from scipy.sparse.csgraph import dijkstra

from trocar.procedures.scan.planning import Plan, as_places, as_uv, cell_graph
from trocar.procedures.scan.surface import Surface, grown

_TIGHT_COST, _BARRED_COST = 10.0, 1e4


class Router:
    """Every cell's way to the start of the plan is found beforehand. A route is two of those, cut short."""

    def __init__(self, surface: Surface, plan: Plan) -> None:
        self._surface = surface
        closed = plan.barred | ~surface.surroundings
        self._closed, self._clear = closed.ravel(), ~grown(closed, 1.5)
        costs = np.select([closed, ~self._clear], [_BARRED_COST, _TIGHT_COST], 1.0)
        found = dijkstra(cell_graph(costs), False, self._cell(plan.at(0.0)), return_predecessors=True)
        self._towards: list[int] = found[1].tolist()
        self._places = as_places(surface.cells_uv.reshape(-1, 2))
        self._goal: complex | None = None
        self._way: list[complex] = []
        """The next place is the last."""
        self.is_blocked = False

    def forget(self) -> None:
        self._goal, self.is_blocked = None, False

    def next_place(self, place: complex, goal: complex) -> complex:
        """Where to head for in a straight line."""
        if goal != self._goal:
            self._goal, self._way = goal, self._route(place, goal)
        way = self._way
        if len(way) > 1 and (abs(way[-1] - place) < self._surface.cell_mm / 2 or self._sees(place, way[-2])):
            way.pop()
        return way[-1]

    def _route(self, place: complex, goal: complex) -> list[complex]:
        self.is_blocked = False
        if abs(goal - place) < self._surface.cell_mm or self._sees(place, goal):
            return [goal]
        out, back = self._to_start(place), self._to_start(goal)
        while min(len(out), len(back)) > 1 and out[-2] == back[-2]:
            out.pop(), back.pop()
        cells = out + back[-2::-1]
        # A probe that starts over a keep-out may leave it, but none is entered.
        closed = self._closed[cells[:-1]]
        self.is_blocked = bool((closed[1:] & ~closed[:-1]).any())
        return [place] if self.is_blocked else [goal, *self._places[cells[::-1]].tolist()]

    def _to_start(self, place: complex) -> list[int]:
        cells = [self._cell(place)]
        while (cell := self._towards[cells[-1]]) >= 0:
            cells.append(cell)
        return cells

    def _cell(self, place: complex) -> int:
        row, column = self._surface.cell_of((place.real, place.imag))
        return int(row * len(self._clear) + column)

    def _sees(self, place: complex, other: complex) -> bool:
        count = 2 + int(2 * abs(other - place) / self._surface.cell_mm)
        line = place + (other - place) / (count - 1) * np.arange(count)
        return bool(self._clear[self._surface.cell_of(as_uv(line))].all())
