"""Surface coordinates against libigl, and the torque step against mink."""

import itertools

import igl
import mink
import mujoco
import numpy as np
from timing import DATA, compare

from trocar.core.samples import Sample
from trocar.formats.meshes import read_mesh
from trocar.phantoms.scan.anatomy import cortex
from trocar.phantoms.scan.bench import Setup, set_up
from trocar.procedures import scan
from trocar.procedures.scan.guide import TICK_S, driven_arm
from trocar.robot.arm import load_arm
from trocar.robot.contact.impedance import Motion
from trocar.robot.contact.task import Task

IIWA = DATA / "anatomy" / "arm-models" / "iiwa14_nomesh.xml"


def coordinates():
    mesh = read_mesh(DATA / "anatomy" / "brain-spl" / "cerebrum_envelope.ply")
    surface = scan.cut_patch(mesh, (46, -7, 43), 35).surface
    tree = igl.AABB()
    tree.init(mesh.vertices_mm, mesh.triangles)
    angles = np.linspace(0, 2 * np.pi, 8000, endpoint=False)  # 8 mm/s at 500 Hz
    for d_mm in (-3, 10):
        points = np.array(
            [surface.pose(20 * np.cos(each), 20 * np.sin(each), d_mm)[:3, 3] for each in angles]
        )
        vectors, rows = list(points), list(points[:, None])

        def ours(vectors=vectors):
            for point in vectors:
                surface.locate(point)

        def peer(rows=rows):
            for row in rows:
                tree.squared_distance(mesh.vertices_mm, mesh.triangles, row)

        measure = f"{len(points)} places of a moving point, d = {d_mm} mm, {len(mesh.triangles)} triangles"
        compare(measure, ours, "libigl AABB", peer)


def torques():
    bench = set_up(Setup(cortex(), (0, 0, 0), 20, arm=load_arm(IIWA)))
    site, start = bench.calibration.parameters_as(scan.Site), bench.phantom.robot.positions.copy()
    arm, task = driven_arm(site, bench.settings), Task(site.surface(), 0.0)
    states = itertools.cycle(start + 1e-5 * np.random.default_rng(0).standard_normal((64, 7)))
    clock = itertools.count(step=TICK_S)
    arm.read(Sample("joints", next(clock), start))
    task.measure(arm.probe_to_base, 0.0)
    arm.start()
    wanted = Motion(task.coordinates.copy(), np.zeros(6), np.zeros(6))

    def ours():
        arm.read(Sample("joints", next(clock), next(states)))
        task.measure(arm.probe_to_base, 0.0)
        arm.command(task, wanted, 0.0, 1.0)

    configuration = mink.Configuration(mujoco.MjModel.from_xml_path(str(IIWA)), start)
    tasks = [mink.FrameTask("attachment_site", "site", 1.0, 1.0), mink.PostureTask(configuration.model, 1e-2)]
    for each in tasks:
        each.set_target_from_configuration(configuration)
    limits = [mink.ConfigurationLimit(configuration.model)]

    def peer():
        configuration.update(next(states))
        mink.solve_ik(configuration, tasks, TICK_S, "daqp", limits=limits)

    compare("From joint state to torques, iiwa 14", ours, "mink's IK step", peer, calls=1000)


if __name__ == "__main__":
    coordinates()
    torques()
