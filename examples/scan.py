"""Fit coordinates to a surface, then sweep it at 1 N on the phantom and build the volume."""

from trocar.formats import write_volume
from trocar.phantoms.scan import Setup, cortex, set_up
from trocar.procedures import scan
from trocar.studies.scan import run_scan, scores

mesh = cortex()  # With your own: trocar.formats.read_mesh("surface.ply")

surface = scan.cut_patch(mesh, centre_mm=(0, 0, 0), radius_mm=12).surface
print("Leaves hold from d = {:.0f} to {:.0f} mm".format(*surface.leaves_mm))
point_mm = surface.pose(u=5, v=-3, d=8)[:3, 3]
print("u, v, d = {:.2f}, {:.2f}, {:.2f} mm".format(*surface.locate(point_mm)))

bench = set_up(Setup(mesh, (0, 0, 0), 12, {"force_n": 1.0}, images=True))
log = run_scan(bench)
found = scores(bench, log)
print(f"Force RMSE {found['force_rmse_n']:.3f} N, {found['coverage_percent']:.0f}% imaged (simulated)")
write_volume("scan.mha", scan.volume_of(log.frames))
