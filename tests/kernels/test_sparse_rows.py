import numpy as np
import pytest
import torch
from scipy import sparse

from tests.support import make_task, topical
from w2v_torch.kernels.sparse import multiply, multiply_ratios
from w2v_torch.training.steps.autograd import AutogradStep


@pytest.mark.parametrize("classes", [2, 17, 70])
@pytest.mark.parametrize("model", ["softmax_regression", "sparse_regression"])
@pytest.mark.parametrize(("several", "loss"), [(0, "softmax"), (1, "softmax"), (1, "hinge")])
def test_the_fused_classifier_step_is_autograd_row_by_row(classes, model, several, loss):
    labels = [[f"c{n % classes}", f"c{n // 3 % classes}"][: 1 + several] for n in range(100)]
    results = []
    for make_step in (lambda task: task.fused_step(), AutogradStep):
        task = make_task(
            topical(100)[0],
            labels,
            weights=1 + np.arange(100) % 3,
            model=model,
            loss=loss,
            margin=1.5,
            weight_decay=1e-3,
            class_weight={"c1": 3},
        )
        task.minibatch = 1
        task.module.weight.data.normal_(generator=torch.Generator().manual_seed(0))
        total, _ = make_step(task)(np.array([5, 1, 5, 80, 18]), 5, 2.0)
        results.append((float(total), task.weights()))
    (total, fused), (true_total, true) = results
    assert total == pytest.approx(true_total, rel=1e-4)
    for name in ("weight", "bias"):
        np.testing.assert_allclose(fused[name], true[name], atol=2e-5)


@pytest.mark.parametrize("columns", [1, 19])
def test_sparse_products_are_scipys(columns):
    rng = np.random.default_rng(0)
    matrix = sparse.random_array((900, 400), density=0.2, format="csr", dtype=np.float32, rng=rng)
    left = rng.random((900, columns), np.float32) + 1
    right = rng.random((400, columns), np.float32) + 1
    np.testing.assert_allclose(multiply(matrix, right, 2), matrix @ right, rtol=1e-5)
    expected = (matrix.toarray() / (left @ right.T)) @ right
    np.testing.assert_allclose(multiply_ratios(matrix, left, right, 2), expected, rtol=1e-5)
