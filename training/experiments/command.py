"""`slotpaint experiment`: from its flags to a run, and the run's figures to the terminal."""

import argparse
from dataclasses import replace

from slotpaint.errors import InputError
from slotpaint.model.devices import fast_cpu, pick_device
from slotpaint.training.experiments import boxes, networks, set_mnist
from slotpaint.training.experiments.comparison import Budget


# Processor time counts every thread, waiting ones too, so more of them would only blur the comparison.
@fast_cpu(1)
def experiment(args: argparse.Namespace) -> int:
    budget = Budget(args.minutes, args.seed, pick_device(args.device), args.seeds)
    if args.experiment == "set-mnist":
        sizes = networks.PAPER_DIGITS if args.paper_sizes else networks.SMALL_DIGITS
        figures = set_mnist.run(args.mnist, args.out, sizes, budget)
    else:
        if args.pictures < 16:
            raise InputError("pictures", "must be at least 16")
        sizes = networks.PAPER_BOXES if args.paper_sizes else networks.SMALL_BOXES
        sizes = replace(sizes, picture_encoder=args.encoder or sizes.picture_encoder)
        figures = boxes.run(args.data, args.pictures, args.out, sizes, budget)
    for label, scores in figures.items():
        print(f"{label:18}", *(f"{name} {value:<9.3g}" for name, value in scores.items()))
    print(f"The figures and a picture are in {args.out}.")
    return 0
