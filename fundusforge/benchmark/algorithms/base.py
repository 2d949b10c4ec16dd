"""What every kind of algorithm offers: attempts at photographs, none of which can end the study."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from fundusforge.benchmark.algorithms.provenance import Stamps
from fundusforge.datasets.predictions.on_disk import parts_of
from fundusforge.datasets.types import Photograph, Prediction

TIME_LIMIT_S = 300.0  # for one photograph
DECLINED = "declined"


@dataclass(frozen=True)
class Attempt:
    """An algorithm's answer for one photograph, or why there is none.

    ``files`` are those that the algorithm was seen to use, and that no earlier answer has listed.
    """

    id: str
    prediction: Prediction | None
    seconds: float
    failure: str = ""
    files: Stamps = field(default_factory=dict)

    @classmethod
    def of(cls, image_id: str, prediction: Prediction | None, seconds: float) -> "Attempt":
        """The attempt that gave this answer. One that holds nothing is a refusal."""
        if prediction is None or not parts_of(prediction):
            return cls(image_id, None, seconds, DECLINED)
        return cls(image_id, prediction, seconds)


class Algorithm(ABC):
    """An algorithm that runs in a process of its own, under a time limit. It pickles cheaply.

    ``name`` is how the user gave it, and ``batch`` how many photographs it likes to be given at once.
    """

    name: str
    batch: int = 1

    @abstractmethod
    def attempts(self, photographs: Iterable[Photograph]) -> Iterator[Attempt]:
        """One attempt for each photograph, in any order.

        An error, a crash or a timeout is that attempt's failure. An algorithm that cannot start at all
        raises `InputError`.
        """

    def check(self) -> None:  # noqa: B027 (most are checked when they are made)
        """Raise `InputError` if it cannot start at all."""

    def plan(self) -> dict[str, object]:
        """What its answers depend on besides files, as JSON values by the words for each."""
        return {"algorithm": self.name}

    def files(self) -> Stamps:
        """The files that its answers depend on, as far as they can be told without running it."""
        return {}

    def attempt(self, photograph: Photograph) -> Attempt:
        """The attempt at one photograph."""
        (attempt,) = self.attempts([photograph])
        return attempt

    def close(self) -> None:  # noqa: B027 (most have nothing to end)
        """End any process that this one started for the algorithm. A later attempt starts another."""
