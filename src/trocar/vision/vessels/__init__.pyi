from .evaluation import evaluate as evaluate
from .files import segment_files as segment_files
from .labels import Label as Label
from .segmenter import Segmenter as Segmenter
from .segmenter import Sight as Sight
from .segmenter import Vessel as Vessel
