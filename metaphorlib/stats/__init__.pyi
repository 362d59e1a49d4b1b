from .control import slope as slope
from .effects import mean_test as mean_test
from .effects import ratio_of_means as ratio_of_means
from .effects import welch_test as welch_test
