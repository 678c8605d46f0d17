"""Pulls a second of one SMPyBandits policy, in its barest loop. It runs in SMPyBandits's own environment."""

import sys
import time

import numpy as np
from SMPyBandits import Policies

means = np.linspace(0.1, 0.9, int(sys.argv[2]))
pulls, start = 0, time.perf_counter()
while time.perf_counter() - start < 2:
    policy = getattr(Policies, sys.argv[1])(len(means))
    policy.startGame()
    for uniform in np.random.default_rng(pulls).random(2_000).tolist():
        arm = policy.choice()
        policy.getReward(arm, float(uniform < means[arm]))
    pulls += 2_000
print(pulls / (time.perf_counter() - start))
