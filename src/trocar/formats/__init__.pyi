from .meshes import Mesh as Mesh
from .meshes import read_mesh as read_mesh
from .volumes import write_volume as write_volume
