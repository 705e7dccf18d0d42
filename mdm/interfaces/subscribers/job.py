"""The work that a courier does over and over."""

from abc import ABC, abstractmethod


class CourierJob(ABC):
    @abstractmethod
    def step(self, *, hurry: bool = False) -> bool:
        """Does a little, and says whether there may be more to do at once. With `hurry`, it lets nothing gather."""

    @abstractmethod
    def close(self) -> None:
        """Drops its connection. The next step makes another."""
