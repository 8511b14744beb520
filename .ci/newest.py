"""Fail unless this environment has the newest release of scikit-learn.

pip settles for an older one in silence, if another package or this Python rules the newest out.
"""

import json
import subprocess
import sys
from importlib.metadata import version

question = ["index", "versions", "--json", "--ignore-requires-python", "scikit-learn"]
newest = json.loads(subprocess.check_output([sys.executable, "-m", "pip", *question]))["latest"]
if version("scikit-learn") != newest:
    sys.exit(f"The tests got scikit-learn {version('scikit-learn')}, but the newest is {newest}.")
print(f"scikit-learn {newest} is the newest.")
