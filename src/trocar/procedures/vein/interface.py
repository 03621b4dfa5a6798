"""What `vein` shows and what it can be asked, whether it guides a robot or advises a person."""

from typing import Annotated

from pydantic import Field

from trocar.core.interface import ActionSpec, Form, Interface, ReadingSpec

_Pixel = Annotated[float, Field(gt=-1e5, lt=1e5)]

INTERFACE = Interface(
    readings={
        "step": ReadingSpec(Form.TEXT, "The step of the workflow, or `advice`"),
        "advice": ReadingSpec(Form.TEXT, "Where a person is to enter, at what angle, and how far"),
        "doubt": ReadingSpec(Form.TEXT, "Why no needle may go for the vessel, or empty if one may"),
        "depth_mm": ReadingSpec(Form.ESTIMATE, "The depth of the vessel's centre under the probe", "mm"),
        "diameter_mm": ReadingSpec(Form.ESTIMATE, "The vessel's diameter", "mm"),
        "force_n": ReadingSpec(Form.ESTIMATE, "The force along the needle", "N"),
        "attempts": ReadingSpec(Form.NUMBER, "The needles used on this patient"),
        "drawn_ul": ReadingSpec(Form.NUMBER, "The blood drawn from this patient, over all needles", "µl"),
        "infused_ul": ReadingSpec(Form.NUMBER, "The volume given to this patient, over all needles", "µl"),
        "awaits_again": ReadingSpec(Form.FLAG, "A needle has been used, and another must be asked for"),
        "access": ReadingSpec(Form.NUMBER, "The signs that the tip is in the vein, from 0 to 1"),
        "suddenness": ReadingSpec(Form.NUMBER, "The forearm's last movement. From 1 it stops the robot"),
        "mapping": ReadingSpec(Form.FLAG, "The cameras are mapping the veins"),
        "sounding": ReadingSpec(Form.FLAG, "Vessels are being outlined in ultrasound"),
        "veins_px": ReadingSpec(Form.ARRAY, "Points of the veins' centre lines in the left view", "px"),
        "vein_suitability": ReadingSpec(Form.ARRAY, "How well each point suits a needle, from 0 to 1"),
        "vein_in_reach": ReadingSpec(Form.ARRAY, "1 for each point that the needle can reach and lie along"),
        "site_is_clicked": ReadingSpec(Form.FLAG, "The operator chose the site, and only they replace it"),
        "site_px": ReadingSpec(Form.ARRAY, "The site and a point behind it, in the left view", "px"),
        "site_radius_px": ReadingSpec(Form.NUMBER, "The radius of the ring that Enable accepts", "px"),
        "aim_px": ReadingSpec(Form.ARRAY, "Where the tip is to rest, in the ultrasound picture", "px"),
        "tip_px": ReadingSpec(Form.ARRAY, "The tip by its encoders and its echo, in that picture", "px"),
        "sought_px": ReadingSpec(Form.ARRAY, "The ends of the line along which the needle is sought", "px"),
        "echo_px": ReadingSpec(Form.ARRAY, "Where the needle's echo has been seen", "px"),
    },
    actions={
        "site": ActionSpec(
            "Move the ring to the vein at a column and row of the left view. With no value, propose a site",
            tuple[_Pixel, _Pixel] | None,
            "px",
        ),
        "again": ActionSpec("Allow one more needle for this patient"),
        "retract": ActionSpec("Withdraw and lift a robot that holds, once its encoders work again"),
        "next": ActionSpec("Start a new patient: clear the counts and the site, and pause"),
    },
)
