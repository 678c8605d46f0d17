import argparse
import warnings
from importlib import import_module
from pathlib import Path

NAMES = [
    "find",
    "intervals",
    "earn",
    "identify",
    "errors",
    "rounds",
    "simulator",
    "scale",
    "continuous",
    "halving",
    "sweep",
]

parser = argparse.ArgumentParser(prog="python -m benchmarks", description="Measure armful, beside its peers.")
parser.add_argument("name", choices=NAMES)
parser.add_argument("--data", type=Path, default=Path("data"), help="the folder of real tables")
parser.add_argument("--only", type=lambda text: text.split(","), help="these tables, functions or parts alone")
parser.add_argument("--methods", type=lambda text: text.split(","), help="these methods alone, such as armful")
parser.add_argument("--seed", type=int, default=0, help="the first seed")
parser.add_argument("--smpybandits", default="python", help="the Python that has SMPyBandits")

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    arguments = parser.parse_args()
    import_module(f"benchmarks.{arguments.name}").main(arguments)
