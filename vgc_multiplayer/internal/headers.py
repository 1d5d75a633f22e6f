"""The part that deals with message types, apart so that other commands need not import it."""

from ..messages.catalogue import Catalogue as Catalogue
from ..messages.headers import read_header as read_header
from ..messages.headers.model import Header as Header
from ..messages.headers.model import HeaderError as HeaderError
from ..messages.headers.model import Member as Member
from ..messages.headers.portability import warnings as warnings
from ..messages.headers.type_bytes import type_byte as type_byte
from ..messages.headers.writing import write_module as write_module
