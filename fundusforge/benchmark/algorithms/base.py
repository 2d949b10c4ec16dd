"""What every kind of algorithm offers: attempts at photographs, none of which can end the study."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from fundusforge.datasets.types import Photograph, Prediction

TIME_LIMIT_S = 300.0  # for one photograph
DECLINED = "declined"


@dataclass(frozen=True)
class Attempt:
    """An algorithm's answer for one photograph, or why there is none."""

    id: str
    prediction: Prediction | None
    seconds: float
    failure: str = ""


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

    def attempt(self, photograph: Photograph) -> Attempt:
        """The attempt at one photograph."""
        (attempt,) = self.attempts([photograph])
        return attempt

    def close(self) -> None:  # noqa: B027 (most have nothing to end)
        """End any process that this one started for the algorithm. A later attempt starts another."""
