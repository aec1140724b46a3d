"""Copy a pretrained model whose weights are a pickle into a folder with safetensors, which can be a teacher.

PyTorch reads the pickle in its weights-only mode, which takes tensors and refuses anything that would run code.
"""

import argparse
import sys

from kerascrf._system.files import expanded
from kerascrf._system.terminal import argument, printable, show
from kerascrf.errors import KerasCRFError
from kerascrf.teacher import calls


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m kerascrf.teacher.to_safetensors", description=__doc__)
    parser.add_argument("model", help="a name on the Hugging Face Hub, or a folder")
    parser.add_argument("folder", type=expanded, help="a new folder")
    arguments = parser.parse_args()
    folder = arguments.folder
    try:
        if folder.exists():
            raise KerasCRFError(printable(f"{folder} exists already. Name a new folder."))
        folder.parent.mkdir(parents=True, exist_ok=True)
        calls.run_task("pretrained:convert_to_safetensors", {"name": arguments.model, "folder": folder}, None, None)
    except (KerasCRFError, OSError) as error:
        sys.exit(f"kerascrf: {error}")
    show(f"Train with: --teacher {argument(folder)}")


if __name__ == "__main__":
    main()
