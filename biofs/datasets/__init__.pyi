from .examples import leukemia as leukemia
from .examples import spambase as spambase
from .simulation import simulate as simulate
