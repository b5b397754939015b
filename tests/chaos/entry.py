"""`pageline serve SERVICE` with fault hooks. No production code knows of them."""

import os
import sys
from pathlib import Path

from pageline.cli.main import main
from tests.chaos import hooks
from tests.chaos.sabotages import SABOTAGES
from tests.chaos.traps import Traps

if __name__ == "__main__":
    traps, replica = Traps(Path(os.environ["CHAOS_TRAPS"])), os.environ["CHAOS_REPLICA"]
    hooks.lay_trap_points(traps, sys.argv[-1], replica)
    hooks.count_and_vary_ocr(traps, replica)
    hooks.let_the_volume_fill(traps, os.environ["PAGELINE_STATE_DIR"])
    if sabotage := os.environ["CHAOS_SABOTAGE"]:
        SABOTAGES[sabotage]()
    main(prog_name="pageline")
