import numpy as np

from trocar.training.kinds.footage import film
from trocar.training.kinds.histories import Truth, histories
from trocar.training.kinds.judge import save, teach
from trocar.training.trainer import Budget
from trocar.vision.inference import Network
from trocar.vision.vessels.evidence import JUDGE, SAMPLES, Sign
from trocar.vision.vessels.networks import SHIPPED, VesselNetwork


def random_signs():
    return np.random.default_rng(0).normal(0, 0.3, (4, SAMPLES, Sign.VOTE)).astype(np.float32)


def test_the_shipped_judge_is_causal_and_blind_to_which_colour_is_which():
    judge, signs = Network(JUDGE), random_signs()
    logits, swapped, cut = judge(signs=signs)["logits"], signs.copy(), signs.copy()
    swapped[..., Sign.CORE_LEAN : Sign.HALO_FLOW + 1 : 2] *= -1
    cut[:, 20:] = 0
    assert np.array_equal(judge(signs=swapped)["logits"], logits)
    assert np.allclose(judge(signs=cut)["logits"][:, :20], logits[:, :20], atol=1e-5)


def test_a_judge_learns_from_a_few_examinations(tmp_path):
    network, found = VesselNetwork(SHIPPED["us"], "us"), []
    for number in range(4):
        network.forget()
        found += histories((shot, network(shot.image)) for shot in film(number))
    save(teach(found, Budget(40, learning_rate=0.01)), tmp_path / "judge.onnx")
    whole = [
        one for one in found if len(one.truths) == SAMPLES and one.truths[-1] in (Truth.VEIN, Truth.ARTERY)
    ]
    logits = Network(tmp_path / "judge.onnx")(signs=np.array([one.signs[:, : Sign.VOTE] for one in whole]))
    truths = [one.truths[-1] for one in whole]
    assert set(truths) == {Truth.VEIN, Truth.ARTERY}
    assert np.mean(logits["logits"][:, -1].argmax(axis=1) == truths) > 0.8
