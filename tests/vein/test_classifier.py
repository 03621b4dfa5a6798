import numpy as np

from trocar.training.kinds.classifier import save, train_classifier
from trocar.training.kinds.footage import film
from trocar.training.kinds.histories import Truth, histories
from trocar.training.trainer import Budget
from trocar.vision.inference import Network
from trocar.vision.vessels.evidence import CLASSIFIER, SAMPLES, Sign
from trocar.vision.vessels.networks import SHIPPED, VesselNetwork


def random_signs():
    return np.random.default_rng(0).normal(0, 0.3, (4, SAMPLES, Sign.VOTE)).astype(np.float32)


def test_the_shipped_classifier_is_causal_and_blind_to_which_colour_is_which():
    classifier, signs = Network(CLASSIFIER), random_signs()
    logits, swapped, cut = classifier(signs=signs)["logits"], signs.copy(), signs.copy()
    swapped[..., Sign.CORE_POLARITY : Sign.HALO_FLOW + 1 : 2] *= -1
    cut[:, 20:] = 0
    assert np.array_equal(classifier(signs=swapped)["logits"], logits)
    assert np.allclose(classifier(signs=cut)["logits"][:, :20], logits[:, :20], atol=1e-5)


def test_a_classifier_learns_from_a_few_examinations(tmp_path):
    network, found = VesselNetwork(SHIPPED["us"], "us"), []
    for number in range(4):
        network.forget()
        found += histories((shot, network(shot.image)) for shot in film(number))
    save(train_classifier(found, Budget(40, learning_rate=0.01)), tmp_path / "classifier.onnx")
    whole = [
        one for one in found if len(one.truths) == SAMPLES and one.truths[-1] in (Truth.VEIN, Truth.ARTERY)
    ]
    logits = Network(tmp_path / "classifier.onnx")(
        signs=np.array([one.signs[:, : Sign.VOTE] for one in whole])
    )
    truths = [one.truths[-1] for one in whole]
    assert set(truths) == {Truth.VEIN, Truth.ARTERY}
    assert np.mean(logits["logits"][:, -1].argmax(axis=1) == truths) > 0.8
