"""The part that deals with games, apart so that other commands need not import it."""

from ..games.loading import SAMPLES as SAMPLES
from ..games.loading import load_game as load_game
from ..games.loading import load_rules as load_rules
from ..games.shell.hud import banner as banner
from ..games.shell.hud import draw_match as draw_match
from ..games.shell.match import MatchScene as MatchScene
from ..games.shell.match import Options as Options
from ..games.shell.menus import TitleScene as TitleScene
