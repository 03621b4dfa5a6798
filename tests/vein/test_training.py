import json

import numpy as np
import pytest
import torch
from scipy.ndimage import binary_dilation, label

from trocar.formats.images import write_image
from trocar.phantoms.rendering.bmode import Scanner
from trocar.phantoms.rendering.duplex import Doppler
from trocar.phantoms.rendering.examinations import Examination
from trocar.procedures.vein import Segmenter
from trocar.studies.experiments import vein_imaging, vein_kinds
from trocar.training.trainer import Budget, Task, train
from trocar.training.vessels import infrared, scanners, veins
from trocar.training.vessels.clips import BatchPart, Clip, batches, cut_window, pack
from trocar.training.vessels.collage import collage
from trocar.training.vessels.jugular import jugular_points, spare_the_jugular
from trocar.training.vessels.losses import disparity_loss, kind_loss, mask_loss
from trocar.training.vessels.lumens import trace_lumen
from trocar.training.vessels.network import infrared_network, ultrasound_network
from trocar.training.vessels.public_data import CAROTID, FOREARM, PERIPHERAL, named_stills, read_stills
from trocar.vision.scoring import TUNING_GROUPS, read_scenes
from trocar.vision.vessels.labelled import Still
from trocar.vision.vessels.labels import Label
from trocar.vision.vessels.scores import dice


@pytest.fixture(scope="module")
def necks(data):
    return named_stills(data / "vessels", CAROTID, "train", "tune")


@pytest.mark.parametrize("unit", ["gru", "lstm", "rnn", "none"])
@torch.no_grad()
def test_streaming_a_clip_equals_its_packed_batch(unit):
    torch.manual_seed(0)
    network, rng = ultrasound_network(unit).eval(), np.random.default_rng(0)
    still, clip = (Clip(rng.random((n, 64, 64, 2), np.float32), np.zeros((n, 64, 64))) for n in (1, 3))
    batch = pack([still, clip])
    packed, _ = network(torch.as_tensor(batch["images"]), batch["counts"].tolist())
    states = ()
    for frame in torch.as_tensor(clip.images).permute(0, 3, 1, 2):
        streamed, states = network(frame[None], [1], states)
    assert torch.allclose(streamed[0], packed[-1], atol=1e-6)
    assert torch.equal(network(frame[None], [1])[0], streamed) == (unit == "none")


def test_what_a_mask_leaves_unsaid_is_not_taught():
    labels = torch.zeros(1, 8, 8, dtype=torch.uint8)
    labels[0, :2], labels[0, 2:4], labels[0, 4:6] = Label.UNLABELLED, Label.UNKNOWN, Label.ARTERY
    for loss, signs in ((mask_loss, [0, -1, -1, 1]), (kind_loss, [0, 0, -1, 0])):
        logits = torch.zeros(1, 4, 4, requires_grad=True)
        loss(logits, labels).backward()
        assert logits.grad[0, :, 0].sign().tolist() == signs
    truth = torch.tensor([[3.0, torch.nan], [3.0, 3.0]])
    assert disparity_loss(torch.full((2, 2), 3.0), truth) == 0


def test_windows_are_warped_and_reversed():
    clip, rng = Clip(np.arange(20), np.arange(20)), np.random.default_rng(0)
    assert {-7, -2, 2, 4, 7} <= {
        int(np.diff(cut_window(clip, 5, rng).labels[[0, -1]])[0]) for _ in range(200)
    }


def test_augmentation_moves_a_mask_with_its_image():
    labels = np.zeros((1, 256, 256), np.uint8)
    labels[0, 80:140, 60:150] = Label.UNKNOWN
    clip = Clip(np.stack([labels * 0, labels * 85], axis=-1), labels)
    for seed in range(20):
        seen = scanners.vary(clip, np.random.default_rng(seed))
        assert dice(seen.images[..., 1] > 0.5, seen.labels > 0) > 0.98


def test_polishing_the_forearm_masks_leaves_the_stem_that_disparity_shares():
    labels = np.zeros((512, 512), np.uint8)
    labels[250:260, 100:400] = Label.VEIN
    clip, network = infrared.stored(Still(200 - 20 * labels, labels)), infrared_network()
    seen = infrared.vary_gently(clip, np.random.default_rng(0))
    assert dice(seen.images[..., 1] < -1, seen.labels > 0) > 0.8
    before = {name: weights.clone() for name, weights in network.state_dict().items()}
    draw = batches([BatchPart([clip], infrared.vary_gently, 2)])
    train(Task("polish", lambda: network, draw, infrared.loss_past_the_stem), Budget(2))
    changed = {
        name.split(".")[0] for name, now in network.state_dict().items() if (now != before[name]).any()
    }
    assert changed == {"hourglass", "head"}


def test_the_jugular_is_left_unlabelled_and_the_artery_whole(necks):
    still = next(still for name, still in necks.items() if name.startswith("s01"))
    spared = spare_the_jugular(still).labels
    assert np.array_equal(spared == Label.UNKNOWN, still.labels > 0)
    assert 0.02 < np.mean(spared == Label.UNLABELLED) < 0.3
    assert still.image[spared == Label.UNLABELLED].mean() < 30


def test_jugular_points_give_a_dark_lumen_apart_from_the_artery(necks):
    for name, point in list(jugular_points().items())[::10]:
        image, artery = necks[name]
        jugular = spare_the_jugular(necks[name], point).labels == Label.VEIN
        rim = binary_dilation(jugular, iterations=3)
        assert 150 < jugular.sum() < 4500  # A full one is as large as its carotid: up to 4,090.
        assert image[jugular].mean() < 0.7 * image[rim & ~jugular].mean()
        assert not artery[rim].any()


def test_a_lumen_is_traced_past_a_gap_in_its_wall():
    radius = np.hypot(*np.ogrid[-6:6:120j, -3:3:180j])
    picture = np.where((radius > 1) & (radius < 1.5), 200, 10).astype(np.uint8)
    picture[:60, 85:92] = 10
    assert dice(trace_lumen(picture, radius > 9, (100, 62)), radius < 1) > 0.93


@pytest.mark.parametrize("flat", [True, False])
def test_a_refilled_vein_stays_under_its_label(flat):
    inside = np.hypot(*np.ogrid[-8:8:160j, -2:2:160j])[None] < 1
    still = Clip(np.repeat(~inside[..., None], 2, -1) * np.uint8(200), inside * np.uint8(Label.VEIN))
    for seed in range(5):
        images, labels = veins.refill(still, np.random.default_rng(seed), flat)
        assert dice(images[0, 40:120, :, 0] < 100, labels[0, 40:120] > 0) > 0.9
        assert (labels.sum() < 0.8 * inside.sum()) if flat else (labels.sum() > 1.1 * inside.sum())


def test_the_wall_between_two_vessels_weighs_more_than_other_tissue():
    labels = torch.zeros(1, 32, 32, dtype=torch.uint8)
    labels[0, 8:24, 4:14] = labels[0, 8:24, 16:26] = Label.UNKNOWN
    logits = torch.zeros(1, 32, 32, requires_grad=True)
    plain, weighted = (torch.autograd.grad(mask_loss(logits, labels, 0, gap), logits)[0] for gap in (0, 4))
    assert weighted[0, 16, 15] > 2 * plain[0, 16, 15]
    assert weighted[0, 16, 27] == plain[0, 16, 27]


def test_a_collage_keeps_each_vessel_under_its_label():
    def disc(column):
        inside = np.hypot(*np.ogrid[-80:80, -column : 160 - column])[None] < 15
        return Clip(np.repeat(~inside[..., None], 2, -1).astype(np.float32), inside * np.uint8(Label.UNKNOWN))

    mixed = [collage(disc(35), disc(110), np.random.default_rng(seed)) for seed in range(20)]
    assert all(np.array_equal(clip.images[..., 0] < 0.5, clip.labels > 0) for clip in mixed)
    assert max(np.count_nonzero(clip.labels) for clip in mixed) == 2 * np.count_nonzero(disc(35).labels)


@pytest.mark.parametrize(
    ("name", "modality", "every", "least"),
    [(CAROTID, "us", 20, 0.8), (PERIPHERAL, "us", 2, 0.7), (FOREARM, "nir", 1, 0.61)],
)
def test_the_shipped_networks_find_real_vessels_they_were_not_trained_on(data, name, modality, every, least):
    segmenter, stills = Segmenter(modality), read_stills(data / "vessels", name, "test")[::every]
    assert np.mean([dice(segmenter.still(image).mask > 0, labels > 0) for image, labels in stills]) > least


def test_the_shipped_network_outlines_the_jugular_apart_from_the_carotid(necks):
    segmenter, found = Segmenter("us"), []
    for name, (column, row) in list(jugular_points().items())[::30]:
        parts, _ = label(segmenter.still(necks[name].image).mask)
        found.append(parts[row, column] not in (0, np.bincount(parts[necks[name].labels > 0]).argmax()))
    assert np.mean(found) > 0.8


@pytest.mark.parametrize("modality", ["us", "nir"])
def test_unseen_photographs_show_no_vessel(data, modality):
    segmenter = Segmenter(modality)
    scenes = read_scenes(data / "stereo" / "stereo-middlebury2006")
    assert not any(segmenter.still(one.left).vessels for one in scenes if one.group not in TUNING_GROUPS)


def test_fine_tuning_starts_from_the_shipped_weights_and_holds_images_out(trocar, tmp_path):
    for seed in range(5):
        ((frame, _),) = Examination(7_000_000 + seed, Scanner(), Doppler(), 2, 2).frames(1)
        write_image(tmp_path / "images" / f"{seed}.png", frame.b_mode)
        write_image(tmp_path / "masks" / f"{seed}.png", frame.labels)
    result = json.loads(
        trocar("vein", "train", tmp_path, "-o", tmp_path / "own.onnx", "--steps", 3, "--json").out
    )
    assert (result["held_out_groups"], result["held_out"][0]["yours"]) == (1, 1)
    assert result["held_out_dice"] > 0.7
    f1 = next(row for row in result["held_out"] if row["measure"] == "f1")
    assert result["verdict"]["good"] == (f1["yours"] >= max(0.8, f1["shipped"]))
    assert result["held_out"][-1]["yours"] != result["held_out"][-1]["shipped"]
    assert sorted(file.name for file in tmp_path.iterdir()) == ["images", "masks", "own.onnx"]


def in_this_process(trial, conditions, seed):
    return [trial(condition, 9_000_000 + index) for index, condition in enumerate(conditions)]


@pytest.mark.filterwarnings("ignore:Mean of empty slice")
def test_the_imaging_study_scores_every_variant(monkeypatch):
    monkeypatch.setattr(vein_imaging, "run_trials", in_this_process)
    tables = vein_imaging.run(0, steps=1, test_clips=1).tables
    assert [len(rows) for rows in tables.values()] == [12, 4, 8]
    assert all(0 < row["surface_error_mm"] < 60 for row in tables["infrared_masks"])


def test_hazard_13_no_artery_is_called_a_vein_on_unseen_scanners(monkeypatch):
    monkeypatch.setattr(vein_kinds, "run_trials", in_this_process)
    figures = vein_kinds.run(0, examinations=10).figures
    assert (figures["arteries"], figures["arteries_called_vein"]) == (30, 0)
    assert figures["veins_named_share"] > 0.4
