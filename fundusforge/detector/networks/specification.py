"""What each network sees and says. Training and running agree through this module."""

from dataclasses import dataclass

from fundusforge.geometry.landmarks import PAPER_FIELD_PX

# The planes of a training example. A network reads those before VESSEL and predicts those from it on.
RED, GREEN, BLUE, FIELD, VESSEL, ARTERY, VEIN, DISC, CUP, SUPERIOR_VEIN, INFERIOR_VEIN = range(11)
FIRST_LESION = VEIN + 1  # The lesion network has these in place of the disc and what follows it.
LESION_KINDS = ("microaneurysm", "haemorrhage", "hard_exudate", "soft_exudate", "drusen")

COARSEST_STRIDE = 32  # an input's sides are multiples of this
HEAT_STRIDE = 4  # pixels to a cell of a heat map
VOTE_STRIDE = 16  # pixels to a cell that votes for the disc and the fovea
DISC_RADIUS_PX = 44  # as the disc network sees it
ENLARGEMENT, LEAST_FIELD_PX = 1.4, 760  # of a small photograph, so that its finest vessels have room
VOTE_UNIT_PX = 64  # of a vote's offset and spread


@dataclass(frozen=True)
class Specification:
    """One network.

    Attributes
    ----------
    field_px, canvas_px : the diameter of the field of view that it sees, and the square of an example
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

    def field_for(self, diameter_px: float) -> float:
        """The diameter at which the network sees a field that is this wide in its photograph."""
        return min(self.field_px, max(ENLARGEMENT * diameter_px, LEAST_FIELD_PX))


_FINE, _WIDE = (32, 48, 64, 96, 128), (32, 48, 80, 112, 144)
VESSELS = Specification("vessels", 1200, 1216, 384, VEIN + 1, _FINE, (1, 2), False)
LESIONS = Specification("lesions", 1200, 1216, 256, FIRST_LESION + len(LESION_KINDS), _FINE, (1, 2), False)
LAYOUT = Specification("layout", PAPER_FIELD_PX, 576, 576, INFERIOR_VEIN + 1, _WIDE, (1, 2, 4, 1), True)
DISCS = Specification("disc", 720, 288, 192, CUP + 1, _WIDE, (1,), False)  # sees only the disc's surroundings
NETWORKS = {network.name: network for network in (VESSELS, LAYOUT, DISCS, LESIONS)}


@dataclass(frozen=True)
class Schedule:
    """How long to train, and how fast: ``rate`` is the learning rate at its peak."""

    steps: int = 2500
    batch: int = 4
    seed: int = 0
    rate: float = 3e-3
