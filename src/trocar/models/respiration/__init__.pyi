from .cycle import Cycle as Cycle
from .fitting import calibrate as calibrate
from .fitting import track_through as track_through
from .parameters import Parameters as Parameters
from .recording import Recording as Recording
from .surrogates import SurrogateKind as SurrogateKind
from .tables import as_recording as as_recording
from .tracker import Tracker as Tracker
