"""Run the benchmarks of evaluation: its speed, its choice of rows to label, and its thresholds.

    python -m benchmarks.evaluation [FOLDER] [--draws N] [--pools N]

The thresholds are tried on real readings, which are not in this repository. They are from Jevals (jevals.com,
release 2026-09-18, CC BY 4.0), with labels from PubMedQA (Jin et al. 2019) and HelpSteer2 (Wang et al. 2024).
FOLDER holds them as two files with these columns. Each file has 300 items, and each item was asked in five
runs, which are numbered from 0.

    pubmedqa.csv      id,run,label,noul
    helpsteer2.csv    id,run,label,p0,p1,p2,p3,p4
"""

import argparse
from pathlib import Path

from . import chosen_labels, evaluation_speed, real_readings

DRAWS = 5000
POOLS = 200


def main(folder: Path | None = None, draws: int = DRAWS, pools: int = POOLS) -> None:
    evaluation_speed.main()
    chosen_labels.main(pools)
    if folder is None:
        print("\nThe figures on real readings need their folder: see python -m benchmarks.evaluation --help")
    else:
        real_readings.main(folder, draws)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, nargs="?", help="the folder of real readings")
    parser.add_argument("--draws", type=int, default=DRAWS, help="how many samples of real readings to draw")
    parser.add_argument("--pools", type=int, default=POOLS, help="how many pools of rows to simulate")
    main(**vars(parser.parse_args()))
