from .evaluation import evaluate as evaluate
from .files import segment_files as segment_files
from .labels import Label as Label
from .segmenter import Segmenter as Segmenter
from .sights import Sight as Sight
from .sights import Vessel as Vessel
