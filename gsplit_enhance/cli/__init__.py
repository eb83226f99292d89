"""The commands. Importing this package readies the process for a batch queue.

It keeps NumPy's libraries to one thread, and fills closed standard streams.
"""

import os
import sys

for _library in ("OMP", "OPENBLAS", "MKL"):
    os.environ[f"{_library}_NUM_THREADS"] = "1"
os.environ["VECLIB_MAXIMUM_THREADS"] = "1"

# The next file opened would take a closed stream's number, and receive the log. Standard input and output
# are filled the wrong way round, so that using them still fails.
for _number, _mode in enumerate((os.O_WRONLY, os.O_RDONLY, os.O_WRONLY)):
    if (_filler := os.open(os.devnull, _mode)) == _number:
        os.set_inheritable(_filler, True)
    else:
        os.close(_filler)
if sys.stderr is None:
    sys.stderr = os.fdopen(2, "w", errors="backslashreplace", closefd=False)
