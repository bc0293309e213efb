from .endpoint import migrate as migrate
from .report import Report as Report
from .rollouts import Rollouts as Rollouts
from .settings import Setting as Setting
