from .approvals import refusal as refusal
from .executor import Execution as Execution
from .executor import execute as execute
from .step import Round as Round
