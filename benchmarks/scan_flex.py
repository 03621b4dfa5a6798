"""A block of MuJoCo's finite elements in place of the phantom's bed of springs. Gel leaves it no friction."""

import mujoco

from trocar.phantoms.scan import Setup, set_up
from trocar.phantoms.scan.anatomy import height_field
from trocar.phantoms.scan.tissue import TissueKind

SUBSTEPS = 5
BLOCK = """
<mujoco>
  <option timestep="0.0004" gravity="0 0 0" solver="CG" tolerance="1e-6"/>
  <worldbody>
    <body mocap="true" pos="0 0 0.1">
      <geom type="ellipsoid" size="0.012 0.012 0.005" pos="0 0 0.005" condim="1" solref="0.002 1"/>
    </body>
    <flexcomp name="block" type="grid" dim="3" count="8 8 3" spacing="0.007 0.007 0.012"
              pos="0 0 -0.0125" radius="0.0005" mass="0.4">
      <contact condim="1" solref="0.002 1" selfcollide="none"/>
      <elasticity young="6e4" poisson="0.3" damping="0.0003"/>
      <pin gridrange="0 0 0 7 7 0"/>
    </flexcomp>
  </worldbody>
</mujoco>
"""


def flex_bench(robot, seed):
    line = {"force_n": 5, "pattern": "drawn", "path_uv_mm": [(0, -10), (0, 10)]}
    bench = set_up(
        Setup(height_field(lambda x, y: 0 * x, 48.0), (0, 0, 0), 14, line, TissueKind(1.0, 0.0), robot=robot),
        seed,
    )
    model = mujoco.MjModel.from_xml_string(BLOCK)
    data, tissue = mujoco.MjData(model), bench.phantom.tissue

    def press(probe_to_tissue, step_s):
        before_m, tip_m = data.mocap_pos[0].copy(), probe_to_tissue[:3, 3] / 1e3
        mujoco.mju_mat2Quat(data.mocap_quat[0], probe_to_tissue[:3, :3].ravel())
        tissue.force_n[:] = 0.0
        if tip_m[2] > 0.003:  # Clear of it.
            data.mocap_pos[0] = tip_m
            return
        for substep in range(1, SUBSTEPS + 1):
            data.mocap_pos[0] = before_m + (tip_m - before_m) * substep / SUBSTEPS
            mujoco.mj_step(model, data)
            # Every node slides along x, y and z, and the probe gets the opposite of what they get.
            tissue.force_n -= data.qfrc_constraint.reshape(-1, 3).sum(axis=0) / SUBSTEPS

    tissue.press = press
    return bench
