from .queue import Queue as Queue
from .queue import QueueError as QueueError
from .queue import enqueue as enqueue
from .worker import Worker as Worker
