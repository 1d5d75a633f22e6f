"""Keeping a game's names apart from C macros, which ignore namespaces.

A name that is one of the common macros listed here is changed, so that the game's C++ can use it.
No list covers every platform, so the header also undefines its names, and restores them at its end.
"""

import re
from collections.abc import Iterable

# From compilers, C's library (glibc and newlib), Windows and the SDK.
_NAMES = """
    assert errno fd_set i386 linux math_errhandling offsetof physadr quad sched_priority signgam
    stderr stdin stdout strtodf unix near far small interface L_ctermid L_cuserid L_tmpnam P_tmpdir
    NULL EOF WEOF BUFSIZ NAN SNAN INFINITY HUGE HUGE_VAL MAXFLOAT DOMAIN OVERFLOW UNDERFLOW DEBUG
    NDEBUG TRUE FALSE IN OUT ERROR DELETE CONST VOID WIN32 BIG_ENDIAN LITTLE_ENDIAN BYTE_ORDER
    CHAR_BIT CLOCKS_PER_SEC EXIT_FAILURE EXIT_SUCCESS TIME_UTC MAX_INPUT MAX_PATH NZERO NSIG
    DISPLAY_WIDTH DISPLAY_HEIGHT CHANNEL_COUNT
"""
# What follows the E or the SIG. Matching the prefix alone would rename ENEMY and SIGHT too.
_ERRNO_SUFFIXES = """
    2BIG ACCES ADDR.+ ADV AFNOSUPPORT AGAIN ALREADY BAD.+ BFONT BUSY CANCELED CHILD CHRNG COMM
    CONN.+ DEADLK DEADLOCK DESTADDRREQ DOM DOTDOT DQUOT EXIST FAULT FBIG FTYPE HOST.+ HWPOISON IDRM
    ILSEQ INPROGRESS INTR INVAL IO IS(CONN|DIR|NAM) KEY.+ L[23].+ LIB.+ LNRNG LOOP MEDIUMTYPE MFILE
    MLINK MSGSIZE MULTIHOP NAMETOOLONG NAVAIL NET.+ NFILE NO[^RU].+ NXIO OPNOTSUPP OVERFLOW
    OWNERDEAD PERM PFNOSUPPORT PIPE PROTO.* RANGE REMCHG REMOTE(IO)? RESTART RFKILL ROFS SHUTDOWN
    SOCKTNOSUPPORT SPIPE SRCH SRMNT STALE STRPIPE TIME(DOUT)? TOOMANYREFS TXTBSY UCLEAN UNATCH USERS
    WOULDBLOCK XDEV XFULL
"""
_SIGNAL_SUFFIXES = """
    ABRT ALRM BUS CH?LD CONT FPE HUP ILL INT IOT? KILL LOST PIPE POLL PROF PWR QUIT SEGV STOP SYS
    TERM TRAP TSTP TTIN TTOU URG USR[12] VTALRM WINCH XCPU XFSZ _(DFL|ERR|IGN|(UN)?BLOCK)
"""
_FAMILIES = [
    f"E(?!.*_)({'|'.join(_ERRNO_SUFFIXES.split())})",
    f"SIG({'|'.join(_SIGNAL_SUFFIXES.split())})",
    r"M_(E|PI|PI_[24]|[12]_PI|TWOPI|(2_)?SQRTPI|SQRT(2|3|1_2)|LN(2|10)|LOG(2|10)E)([fl]|f\d+x?)?",
    r"(FLT|L?DBL|LC|PTHREAD)_[A-Z0-9_]*[A-Z]",
    r"FP_(INFINITE|NAN|(SUB)?NORMAL|ZERO)",
    r"SEEK_(CUR|DATA|END|HOLE|SET)",
    r"(U?INT(_FAST|_LEAST|MAX|PTR)?\d*|U?L?LONG|U?SHRT|[SUW]?CHAR|S?SIZE|PTRDIFF|WINT"
    r"|RAND|PATH|NAME|LINE|TMP|FILENAME|FOPEN)_(MIN|MAX|WIDTH)",
]
_KNOWN = re.compile("|".join([*_NAMES.split(), *_FAMILIES]))


def is_known_macro(name: str) -> bool:
    return bool(_KNOWN.fullmatch(name))


def hide_and_restore(names: Iterable[str]) -> tuple[list[str], list[str]]:
    """The lines that hide any macros with these names, and the lines that bring them back."""
    exposed = sorted({name for name in names if name.isupper()})
    hide = [
        line for name in exposed for line in (f'#pragma push_macro("{name}")', f"#undef {name}")
    ]
    restore = [f'#pragma pop_macro("{name}")' for name in exposed]
    if hide:
        hide.insert(0, "// Any of the game's names may be a macro of some platform's.")
    return hide, restore
