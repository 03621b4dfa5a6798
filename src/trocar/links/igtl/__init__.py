"""OpenIGTLink, as 3D Slicer and PLUS speak it. Positions are in RAS millimetres."""

from trocar.links.igtl.client import Client
from trocar.links.igtl.content import (
    Content,
    Points,
    Position,
    Sensor,
    Status,
    StatusCode,
    String,
    TrackingData,
    Transform,
)
from trocar.links.igtl.image import Image
from trocar.links.igtl.message import Message
from trocar.links.igtl.polydata import PolyData
from trocar.links.igtl.server import Server

__all__ = [
    "Client",
    "Content",
    "Image",
    "Message",
    "Points",
    "PolyData",
    "Position",
    "Sensor",
    "Server",
    "Status",
    "StatusCode",
    "String",
    "TrackingData",
    "Transform",
]
