"""Running the scenes of ``vgc play`` without a window."""

import time

from companion.play.gamefile import load_game
from companion.play.match import MatchScene, PlayOptions
from companion.play.menus import TitleScene
from support import until
from vgc_multiplayer.games import SAMPLES
from vgc_multiplayer.runtime import Screen
from vgc_multiplayer.runtime.screen import Text


class Stage:
    """Runs scenes by hand, and reads their screens."""

    def __init__(self, scene, stack):
        self.scene = scene
        scene.init()
        stack.callback(lambda: self.scene and self.scene.close())

    def do(self, *events):
        for event in events:
            self.scene.handle(event)
            if transition := self.scene.__transition__:
                self.scene.close()
                self.scene.__transition__, self.scene = None, transition.to
                if self.scene is None:
                    return ""
                self.scene.init()
        self.scene.poll(0)
        self.scene.update(int(time.monotonic() * 100) * 10)
        self.scene.render(screen := Screen())
        return " ".join(shape.text for shape in screen if isinstance(shape, Text))

    def wait(self, words, *others):
        def shown():
            for other in others:
                other.do()
            return words in (text := self.do()) and text

        return until(shown)


def open_stage(stack, game="pong", endpoint=None, **options):
    options = PlayOptions(load_game(game, SAMPLES), **options)
    stage = Stage(MatchScene(options, endpoint, None) if endpoint else TitleScene(options), stack)
    stage.options = options
    return stage
