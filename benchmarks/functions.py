"""Test functions on the unit cube, shifted so that their minimum is 0."""

import numpy as np

_A = [[10, 3, 17, 3.5, 1.7, 8], [0.05, 10, 17, 0.1, 8, 14], [3, 3.5, 1.7, 10, 17, 8], [17, 8, 0.05, 10, 0.1, 14]]
_P = [
    [1312, 1696, 5569, 124, 8283, 5886],
    [2329, 4135, 8307, 3736, 1004, 9991],
    [2348, 1451, 3522, 2883, 3047, 6650],
    [4047, 8828, 8732, 5743, 1091, 381],
]


def branin(u):
    x, y = 15 * u[0] - 5, 15 * u[1]
    return (
        (y - 5.1 / (4 * np.pi**2) * x**2 + 5 / np.pi * x - 6) ** 2
        + 10 * (1 - 1 / (8 * np.pi)) * np.cos(x)
        + 10
        - 0.39788735
    )


def hartmann6(u):
    return 3.32237 - np.array([1, 1.2, 3, 3.2]) @ np.exp(-(_A * (u - np.array(_P) / 1e4) ** 2).sum(axis=1))


def ackley5(u):
    x = 65.536 * u - 32.768
    return 20 + np.e - 20 * np.exp(-0.2 * np.sqrt(np.mean(x**2))) - np.exp(np.mean(np.cos(2 * np.pi * x)))


def rosenbrock4(u):
    x = 4.096 * u - 2.048
    return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()


def levy4(u):
    w = 1 + (20 * u - 11) / 4
    inner = ((w[:-1] - 1) ** 2 * (1 + 10 * np.sin(np.pi * w[:-1] + 1) ** 2)).sum()
    return np.sin(np.pi * w[0]) ** 2 + inner + (w[-1] - 1) ** 2 * (1 + np.sin(2 * np.pi * w[-1]) ** 2)


FUNCTIONS = {  # The function, its dimensions, and the sd of its noisy form.
    "branin": (branin, 2, 1.0),
    "hartmann6": (hartmann6, 6, 0.1),
    "ackley5": (ackley5, 5, 0.5),
    "rosenbrock4": (rosenbrock4, 4, 5.0),
    "levy4": (levy4, 4, 1.0),
}
