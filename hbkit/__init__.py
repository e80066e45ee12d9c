"""Hierarchical Bayesian models, fitted exactly. Import as `import hbkit as hb`.

The public names are listed in `__init__.pyi`. Each loads on first use, so that a command which
needs no statistics does not wait for scipy.
"""

import lazy_loader

__version__ = "0.3.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
