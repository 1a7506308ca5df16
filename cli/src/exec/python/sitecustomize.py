"""`ptxaot exec` puts this file's folder on PYTHONPATH, so Python runs it at start-up.

That is any Python that a build uses, back to 2.7, so nothing here may need a newer one.
"""

import os
import sys

if sys.version_info >= (3, 8):  # noqa: UP036
    from ptxaot_imports import Finder

    # Under two commands, this runs twice.
    if not any(isinstance(finder, Finder) for finder in sys.meta_path):
        sys.meta_path.insert(0, Finder())

# Import the `sitecustomize` that this one hides, if there is one.
folder = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [entry for entry in sys.path if entry != folder]
own = sys.modules.pop(__name__)
try:
    __import__(__name__)
except ImportError as error:
    if getattr(error, "name", __name__) != __name__:
        raise
finally:
    sys.modules.setdefault(__name__, own)
