from .approvals import refusal as refusal
from .executor import Execution as Execution
from .executor import execute as execute
from .step import Round as Round
from .step import redacted_permit as redacted_permit
from .write_identity import writes_of as writes_of
