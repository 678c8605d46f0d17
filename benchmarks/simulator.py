"""Simulated pulls a second on one core, side by side with SMPyBandits: Bernoulli arms, 2,000 rounds, K = 1."""

import subprocess
from functools import partial
from pathlib import Path

import numpy as np

import armful
from benchmarks.common import header, row, seconds

POLICIES = {"ucb": "UCB", "thompson": "Thompson", "kl-ucb": "klUCB"}


def main(arguments):
    header("policy", "arms", "SMPyBandits", "armful, 1,000 runs", "ratio")
    for policy, peer in POLICIES.items():
        for arms in (10, 100):
            command = [arguments.smpybandits, Path(__file__).with_name("smpybandits_loop.py"), peer, str(arms)]
            theirs = float(subprocess.run(command, capture_output=True, check=True).stdout.split()[-1])
            run = partial(armful.simulate, armful.Environment(np.linspace(0.1, 0.9, arms), "bernoulli"), policy)
            run(rounds=2, runs=2)
            ours = 2e6 / seconds(partial(run, rounds=2_000, runs=1_000))
            row(f"`{policy}`", arms, f"{theirs:,.0f}", f"{ours:,.0f}", f"{ours / theirs:.0f} ×")
