"""`python -m kerascrf.teacher.worker TASK`, as `kerascrf.teacher.child` starts it."""

import importlib
import sys
import traceback

from kerascrf.errors import KerasCRFError
from kerascrf.teacher.worker.parent import Parent, first_line, leave

parent, arguments = Parent.connect()
try:
    importlib.import_module(f"kerascrf.teacher.worker.{sys.argv[1]}").run(parent, **arguments)
except Exception as error:
    traceback.print_exc()
    if isinstance(error, KerasCRFError):
        parent.send(error={"mendable": str(error)})
    else:
        parent.send(error={"unforeseen": f"{type(error).__name__}: {first_line(error)}"})
    leave(1)
leave(0)
