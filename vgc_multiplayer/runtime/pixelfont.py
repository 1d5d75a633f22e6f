"""A font of capitals three dots wide and five high: 32 columns on the console's screen."""

from collections.abc import Iterator

CELL_WIDTH, CELL_HEIGHT = 4, 6

# Each glyph is five octal digits, one per row from the top, with the leftmost dot worth 4.
_TABLE = r"""
A 25755  B 65656  C 34443  D 65556  E 74647  F 74644  G 34553  H 55755  I 72227  J 11152
K 55655  L 44447  M 77555  N 65555  O 25552  P 65644  Q 25563  R 65655  S 34216  T 72222
U 55557  V 55552  W 55577  X 55255  Y 55222  Z 71247  0 75557  1 26227  2 71747  3 71317
4 55711  5 74717  6 74757  7 71111  8 75757  9 75717  ! 22202  " 55000  # 57575  $ 36236
% 51245  & 25253  ' 22000  ( 12221  ) 42224  * 52500  + 02720  , 00024  - 00700  . 00002
/ 11244  : 02020  ; 02024  < 12421  = 07070  > 42124  ? 61202  [ 32223  \ 44211  ] 62226
^ 25000  _ 00007  ` 42000  { 32623  | 22222  } 62326  ~ 01740
"""
_WORDS = _TABLE.split()
_GLYPHS = dict(zip(_WORDS[::2], _WORDS[1::2], strict=True))


def covers(text: str) -> bool:
    """Whether this font can draw all of the text. It has no ``@``: three dots are too narrow."""
    return text.isascii() and "@" not in text


def dots(text: str) -> Iterator[tuple[int, int]]:
    """Where the lit dots of some text are."""
    for column, character in enumerate(text.upper()):
        for y, row in enumerate(_GLYPHS.get(character, "")):
            yield from ((column * CELL_WIDTH + x, y) for x in range(3) if int(row) & 4 >> x)
