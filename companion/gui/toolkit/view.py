"""What a window shows."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

from vgc_multiplayer.runtime.events import ToolEvent
from vgc_multiplayer.runtime.geometry import Rect

if TYPE_CHECKING:
    from vgc_multiplayer.runtime.sdl.window import Window


class View(ABC):
    title: str
    size: tuple[int, int]
    minimum: tuple[int, int]

    @abstractmethod
    def handle(self, event: ToolEvent) -> bool:
        """See an event before ImGui does. True keeps it from ImGui."""

    @abstractmethod
    def work(self, deadline: float) -> bool:
        """Work between frames, until about this time on ``perf_counter``. True if more is left."""

    @abstractmethod
    def appearance(self) -> object:
        """A value that changes whenever the view would look different with no input."""

    @abstractmethod
    def draw(self, area: Rect) -> None:
        """Make this frame's ImGui calls. Not every frame is shown."""

    def draw_over(self, window: "Window") -> None:  # noqa: B027
        """Draw straight on the window, over the widgets."""
