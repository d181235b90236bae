from .folder import FILES as FILES
from .folder import require_free as require_free
from .folder import reserve as reserve
from .folder import save as save
from .folder import summary as summary
from .validation import validate as validate
