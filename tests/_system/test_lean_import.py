import subprocess
import sys

import pytest

PROGRAM = """
import sys
from kerascrf._system.lean_import import import_tensorflow
from kerascrf.keywords import command_line

with command_line():
    import_tensorflow()
assert "keras" in sys.modules and "pandas" not in sys.modules
import pandas
"""


@pytest.mark.slow
def test_a_command_loads_keras_without_pandas_which_can_still_be_imported():
    subprocess.run([sys.executable, "-c", PROGRAM], check=True)
