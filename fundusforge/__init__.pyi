from .datasets.types import Dataset as Dataset
from .datasets.types import Photograph as Photograph
from .datasets.types import Prediction as Prediction
from .datasets.types import Sample as Sample
from .datasets.types import Truth as Truth
from .errors import InputError as InputError
from .graph import VesselGraph as VesselGraph
from .landmarks import Landmarks as Landmarks
