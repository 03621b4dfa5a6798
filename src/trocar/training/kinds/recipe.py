"""The run that makes the shipped classifier."""

from trocar.core.files import PathLike
from trocar.core.progress import with_progress
from trocar.training.kinds.classifier import save, train_classifier
from trocar.training.kinds.footage import film
from trocar.training.kinds.histories import History, histories
from trocar.vision.vessels.networks import SHIPPED, VesselNetwork

EXAMINATIONS = 1200


def reproduce_classifier(output: PathLike, examinations: int = EXAMINATIONS) -> None:
    """It learns from the shipped vessel network's own outlines, mistakes included."""
    network, found = VesselNetwork(SHIPPED["us"], "us"), list[History]()
    for number in with_progress(range(examinations), "Watching simulated examinations"):
        network.forget()
        found += histories((shot, network(shot.image)) for shot in film(number))
    save(train_classifier(found), output)
