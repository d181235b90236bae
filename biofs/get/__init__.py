"""Tables and curves derived from a stored run. Nothing here fits a selector.

Each function takes the AnnData and the run's `key`: by default the only run, or else `"stackfeat"`.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
