from .encodings import clean as clean
from .encodings import decode as decode
from .markup.html import read_html as read_html
from .question_files import Row as Row
from .question_files import read_rows as read_rows
