"""A virtual environment for each peer, made on first use. `python benchmarks/environments.py tfa` prints its Python."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

HOME = Path(os.environ.get("KERASCRF_PEERS", Path.home() / ".cache" / "kerascrf" / "peers"))
REQUIREMENTS = {
    "tfa": ["tensorflow-cpu==2.15.1", "tensorflow-addons==0.23.0", "seqeval"],
    "torch": ["torch==2.13.0", "pytorch-crf", "seqeval"],
    "crfsuite": ["python-crfsuite", "seqeval"],
    "spacy": ["spacy", "seqeval"],
    "old-runtime": ["onnxruntime==1.20.1"],  # for the portability test
}


def python_for(peer: str) -> Path:
    folder, wanted = HOME / peer, " ".join(REQUIREMENTS[peer])
    python, receipt = folder / ("Scripts" if os.name == "nt" else "bin") / "python", folder / "installed.txt"
    if not receipt.is_file() or receipt.read_text() != wanted:
        base = shutil.which("python3.11") if peer == "tfa" and sys.version_info[:2] != (3, 11) else sys.executable
        if not base:
            raise SystemExit("tensorflow-addons needs Python 3.11. Put python3.11 on the PATH.")
        print(f"Making an environment for {peer} in {folder}", file=sys.stderr)
        subprocess.run([base, "-m", "venv", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *REQUIREMENTS[peer]], check=True, stdout=sys.stderr)
        receipt.write_text(wanted)
    return python


if __name__ == "__main__":
    print(python_for(sys.argv[1]))
