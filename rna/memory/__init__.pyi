from .conversations import Conversations as Conversations
from .conversations import Thread as Thread
from .history import MAX_MESSAGES as MAX_MESSAGES
from .history import as_recollections as as_recollections
from .history import paired as paired
from .history import read_messages as read_messages
from .summary import summarise as summarise
from .window import fit as fit
