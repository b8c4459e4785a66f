"""A policy as stock scikit-learn parts.

A probability is in proportion to (share + floor) ** power, so the class of least expected cost is the one
with the greatest (share + floor) * cost ** (1 / power). That is linear in the shares.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import StackingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier

from likewise.native.arrays import Floats
from likewise.predict.manifest import Manifest


def with_policy(knn: Any, manifest: Manifest, points: Floats, labels: NDArray[Any], targets: Floats) -> Any:
    """`knn` was fitted to `points` and `labels`, which `targets` number."""
    policy, temperature = manifest.policy, manifest.temperature
    firsts = np.unique(labels, return_index=True)[1]  # a row of each class, in scikit-learn's order
    if not policy.costs or not temperature or len(firsts) < 2:
        return knn
    costs = np.array(policy.costs)[targets[firsts].astype(np.int64)]
    weights, floor = (costs / costs.max()) ** (1 / temperature.power), temperature.floor
    if len(firsts) > 2:
        stack = StackingClassifier([("knn", knn)], RidgeClassifier(), cv="prefit")
        last = stack.fit(points[firsts], labels[firsts]).final_estimator_
        last.coef_, last.intercept_ = np.diag(weights), weights * floor
        return stack
    own = int(targets[firsts[1]] == (policy.cutoff.label if policy.cutoff else -1))
    share = weights[1 - own] * (1 + 2 * floor) / weights.sum() - floor
    cut = FixedThresholdClassifier(
        FrozenEstimator(knn), threshold=float(share), pos_label=labels[firsts[own]].item()
    )
    return cut.fit(points[firsts], labels[firsts])
