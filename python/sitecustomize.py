"""Python imports this at start-up, because `cuwhy run` puts its folder on PYTHONPATH."""

import os
import sys

if sys.hexversion >= 0x03080000:
    import cuwhy_hooks

    cuwhy_hooks.start()

# The installation's own sitecustomize, which this one hides, takes its place.
sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
this_module = sys.modules.pop("sitecustomize")
try:
    __import__("sitecustomize")
except ImportError as error:
    sys.modules["sitecustomize"] = this_module
    if getattr(error, "name", "sitecustomize") != "sitecustomize":
        raise
