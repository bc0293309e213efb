from .encodings import clean as clean
from .encodings import open_text as open_text
from .html import declared_encoding as declared_encoding
from .html import read_html as read_html
from .question_files import Row as Row
from .question_files import read_rows as read_rows
