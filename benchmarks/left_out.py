"""The models on real records that they were not fitted to: whole runs, patients and motion patterns.

    python benchmarks/left_out.py [MODEL ...] [--rules [RULE ...]]

Each model is held against its plain baselines and, with --rules, against itself with one rule switched off.
A rule that does not pay here has no place in the model. MODEL is a file left_out_MODEL.py, which has

- `trocar()`, which gives {task: [Score, ...]};
- `baselines()`, which gives {task: {name: [Score, ...]}} for the same records in the same order;
- `RULES`, as {name: {"module.attribute": the value that switches it off}}. Numba freezes the constants that a
  kernel reads, so a rule must reach its kernel as an argument.
"""

import argparse
import contextlib
import importlib
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
from scipy import stats


class Score(NamedTuple):
    """Of one left-out record."""

    group: str
    """Records of one group, such as a patient or a run, are not independent, and count once."""
    mean_mm: float
    rmse_mm: float
    inside: float = np.nan
    """The share of the errors within the 95% radius."""
    width: float = np.nan
    """The median radius over the RMSE."""


def score(group, errors_mm, radius95_mm=None):
    """From each row's distance to the truth, which is NaN where either is missing."""
    scored = np.isfinite(errors_mm)
    errors_mm = errors_mm[scored]
    rmse_mm = np.sqrt(np.mean(errors_mm**2))
    if radius95_mm is None:
        return Score(group, errors_mm.mean(), rmse_mm)
    radius_mm = radius95_mm[scored]
    return Score(
        group, errors_mm.mean(), rmse_mm, np.mean(errors_mm <= radius_mm), np.median(radius_mm) / rmse_mm
    )


def by_group(scores, figure):
    groups = dict.fromkeys(each.group for each in scores)
    return np.array([np.mean([getattr(s, figure) for s in scores if s.group == group]) for group in groups])


def paired(scores, others, figure):
    """The mean over the groups of the first less the second, and its 95% interval by Student's t."""
    differences = by_group(scores, figure) - by_group(others, figure)
    mean, half = differences.mean(), stats.t.ppf(0.975, len(differences) - 1) * stats.sem(differences)
    return f"{mean:+.3f} ({mean - half:+.3f} to {mean + half:+.3f})"


def summary(scores):
    mean, rmse, inside, width = (by_group(scores, figure) for figure in Score._fields[1:])
    errors = f"mean {mean.mean():.3f} mm, RMSE {rmse.mean():.3f} mm"
    if np.isnan(inside).all():
        return errors
    return f"{errors}, {inside.mean():.1%} inside (least {inside.min():.1%}) at {width.mean():.2f}x the RMSE"


def compare(name, ours, others):
    differences = f"mean {paired(ours, others, 'mean_mm')}, RMSE {paired(ours, others, 'rmse_mm')}"
    print(f"  {name}: {summary(others)}\n    trocar less that: {differences}", flush=True)


@contextlib.contextmanager
def switched_off(rule):
    with contextlib.ExitStack() as stack:
        for target, value in rule.items():
            stack.enter_context(mock.patch(target, value))
        yield


def run(model, rules):
    ours, baselines = model.trocar(), model.baselines()
    for task, scores in ours.items():
        print(
            f"{task}, {len(scores)} records in {len(by_group(scores, 'mean_mm'))} groups: {summary(scores)}"
        )
        for name, others in baselines.get(task, {}).items():
            compare(name, scores, others)
    for rule in () if rules is None else rules or model.RULES:
        print(f"Without {rule}:")
        with switched_off(model.RULES[rule]):
            for task, others in model.trocar().items():
                if others != ours[task]:
                    compare(task, ours[task], others)


if __name__ == "__main__":
    known = sorted(
        path.stem.removeprefix("left_out_") for path in Path(__file__).parent.glob("left_out_*.py")
    )
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="*", metavar="MODEL", help=f"Of {known}; by default all.")
    parser.add_argument("--rules", nargs="*", metavar="RULE", help="By default all.")
    arguments = parser.parse_args()
    for name in arguments.models or known:
        run(importlib.import_module(f"left_out_{name}"), arguments.rules)
