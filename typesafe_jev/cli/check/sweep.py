"""`--all`: the usual report about whole files, and with `-o FILE.csv` their table of readings too."""

import argparse
from functools import partial

from ...gates.rules.combined import RulesGate
from ...gates.rules.packages import Packages
from ...gates.rules.sweep import whole_files
from ..gates.run import check_outputs, run_gate
from ..shared.flags import replace_flags
from ..shared.service import planning_limits
from ..shared.stops import ExitCode, Tally
from ..tables.writing import is_table_name
from .report import show_sweep
from .table import open_readings


def run_sweep(packages: Packages, args: argparse.Namespace) -> ExitCode:
    settings = packages.root.settings
    gate = RulesGate(packages, whole_files(packages, args.all), planning_limits(args))
    show = partial(show_sweep, brief=args.brief)
    if args.dry_run or args.output is None or not is_table_name(args.output):
        return run_gate(gate, settings, args, show)

    def write_table(tally: Tally) -> None:
        with open_readings(args.output, tally) as write_rows:
            write_rows(gate.table_rows(gate.results))

    check_outputs(args, settings, gate.inputs)
    return run_gate(gate, settings, replace_flags(args, output=None), show, save=write_table)
