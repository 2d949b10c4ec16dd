"""What each network sees and says. Training and running agree through this module."""

from dataclasses import dataclass

from fundusforge.geometry.landmarks import PAPER_FIELD_PX

# The planes of a training example. A network reads those before VESSEL and predicts those from it on.
RED, GREEN, BLUE, FIELD, VESSEL, ARTERY, VEIN, DISC, CUP, SUPERIOR_VEIN, INFERIOR_VEIN = range(11)
LESION_KINDS = ("microaneurysm", "haemorrhage", "hard_exudate", "soft_exudate", "drusen")

COARSEST_STRIDE = 32  # an input's sides are multiples of this
HEAT_STRIDE = 4  # pixels to a cell of a heat map
VOTE_STRIDE = 16  # pixels to a cell that votes for the disc and the fovea
VOTE_UNIT_PX = 64  # of a vote's offset and spread


@dataclass(frozen=True)
class Specification:
    """One network.

    Attributes
    ----------
    field_px, canvas_px : the diameter of the field of view that it sees, and the square that holds it
    crop_px : the side of a training crop
    planes : how many of an example's planes it reads or predicts
    widths : channels at 1/2, 1/4 ... 1/32 of the input's size
    dilations : one for each residual block at the coarsest size
    locates : whether it has the heat maps and votes that place landmarks
    """

    name: str
    field_px: int
    canvas_px: int
    crop_px: int
    planes: int
    widths: tuple[int, ...]
    dilations: tuple[int, ...]
    locates: bool


VESSELS = Specification("vessels", 1200, 1216, 512, VEIN + 1, (32, 48, 64, 96, 128), (1, 2), False)
LAYOUT = Specification(
    "layout", PAPER_FIELD_PX, 576, 576, INFERIOR_VEIN + 1, (32, 48, 80, 112, 144), (1, 2, 4, 1), True
)
NETWORKS = {network.name: network for network in (VESSELS, LAYOUT)}


@dataclass(frozen=True)
class Schedule:
    """How long to train. The defaults take both networks about two hours on two CPU cores."""

    steps: int = 2500
    batch: int = 4
    seed: int = 0
