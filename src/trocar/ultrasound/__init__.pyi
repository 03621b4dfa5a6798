from .preview import Preview as Preview
from .reconstruction_settings import HoleFilling as HoleFilling
from .reconstruction_settings import ReconstructionSettings as ReconstructionSettings
from .reconstructor import Grid as Grid
from .reconstructor import Reconstructor as Reconstructor
from .sweep import Reconstruction as Reconstruction
from .sweep import reconstruct as reconstruct
from .temporal import sync_video as sync_video
