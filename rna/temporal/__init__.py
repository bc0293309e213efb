"""Episodes on many machines. Temporal says who drives one and when; the store stays the record."""

from rna.temporal.queue import Queue, QueueError
from rna.temporal.worker import Worker

__all__ = ["Queue", "QueueError", "Worker"]
