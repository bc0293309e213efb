from .base import Reasoner as Reasoner
from .chat import ChatReasoner as ChatReasoner
from .extractive import ExtractiveReasoner as ExtractiveReasoner
from .plain import PlainReasoner as PlainReasoner
