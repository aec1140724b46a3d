"""One epoch on many copies of a file: its rate, and the command's peak memory.

In each copy a hundredth of the lines gets a token of its own, so that the vocabulary grows as a real one does.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measuring import KERASCRF


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path, help="a file of columns, with the token first")
    parser.add_argument("dev", type=Path)
    parser.add_argument("--copies", type=int, default=10)
    given, rng = parser.parse_args(), random.Random(0)
    lines = given.train.read_text("utf-8").splitlines(keepends=True)
    with tempfile.TemporaryDirectory() as place:
        with (large := Path(place, "large.txt")).open("w", encoding="utf-8") as file:
            for _ in range(given.copies):
                for line in lines:
                    new = line[0].isalpha() and rng.random() < 0.013
                    file.write("".join(rng.choices("abcdefghijklmnop", k=6 * new)) + line)
        command = [*KERASCRF, "train", f"--train={large}", f"--dev={given.dev}", "--epochs=1"]
        began, process = (
            time.perf_counter(),
            subprocess.Popen([*command, f"--out={place}/run"], stdout=subprocess.DEVNULL),
        )
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit("the run failed")
        metrics = json.loads(Path(place, "run", "metrics.json").read_text())
        figures = {name: round(metrics[name]) for name in ("train_seconds", "train_tokens_per_s")}
        figures |= {"command_seconds": round(time.perf_counter() - began), "dev_f1": round(metrics["dev"]["f1"], 4)}
        figures["peak_mb"] = round(usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6)
        print(json.dumps(figures | {"model_mb": round(Path(place, "run", "model.onnx").stat().st_size / 1e6)}))


if __name__ == "__main__":
    main()
