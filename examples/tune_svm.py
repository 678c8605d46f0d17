"""Tune a support-vector classifier on the handwritten digits that scikit-learn ships."""

from concurrent.futures import ThreadPoolExecutor

from sklearn.datasets import load_digits
from sklearn.model_selection import cross_val_score
from sklearn.svm import SVC

import armful

images, digits = load_digits(return_X_y=True)
SPACE = {"C": (1e-3, 1e3, "log"), "gamma": (1e-6, 1.0, "log")}


def accuracy(**parameters):
    return cross_val_score(SVC(**parameters), images, digits, cv=3).mean()


def main():
    with ThreadPoolExecutor(2) as workers:
        result = armful.optimize(accuracy, SPACE, direction="maximize", batch=4, budget=32, executor=workers)
    print(f"Accuracy {result.value:.4f} with {result.params}; scikit-learn's defaults give {accuracy():.4f}.")
    return result


if __name__ == "__main__":
    main()
