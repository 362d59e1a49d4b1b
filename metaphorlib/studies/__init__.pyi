from .asking import Asking as Asking
from .asking import Prompted as Prompted
from .choice import places as places
from .contract import SMALL as SMALL
from .contract import Parameters as Parameters
from .contract import outcomes_of as outcomes_of
from .method import Storage as Storage

SOURCE_CLASSES: dict[str, str]
