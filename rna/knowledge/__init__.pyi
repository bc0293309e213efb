from .documents import UnreadableError as UnreadableError
from .files import Files as Files
from .index.report import IndexReport as IndexReport
from .knowledge import Knowledge as Knowledge
from .origins import is_url as is_url
