import numpy as np
import pytest
import torch

import w2v_torch as w2v
from tests.support import LECTURE, make_task
from w2v_torch.models import CBOW, FastText, SkipGram, SkipGramSoftmax
from w2v_torch.models.row_products import RowProducts


def randomized(module):
    torch.manual_seed(0)
    for parameter in module.parameters():
        parameter.data.normal_()
    return module


def test_the_full_softmax_gradient_is_the_lectures():
    module = randomized(SkipGramSoftmax(10, 4))
    module(torch.tensor([2]), torch.tensor([7])).backward()
    outputs, v = module.output.weight.detach(), module.input.weight.detach()[2]
    torch.testing.assert_close(
        module.input.weight.grad[2], (outputs @ v).softmax(0) @ outputs - outputs[7]
    )


def test_the_untrained_full_softmax_loses_log_v():
    loss = SkipGramSoftmax(10, 4)(torch.tensor([2, 3]), torch.tensor([[7, -1], [1, 0]]))
    assert loss.item() == pytest.approx(np.log(10))


def test_the_lectures_sentences_reach_their_floor():
    vectors = w2v.train(LECTURE, model="skipgram_softmax", window=2)
    task = make_task(LECTURE, model="skipgram_softmax", window=2)
    task.restore(vectors)
    [loss] = task.losses(task.draw(np.arange(task.units), 0), 1)
    assert loss.predictions == 40
    assert 1.2164 <= loss.total / 40 < 1.225
    given_make = dict(zip(vectors.words, vectors.context_probabilities("make"), strict=True))
    assert given_make["america"] == pytest.approx(0.5, abs=0.02)


def test_negative_sampling_also_estimates_the_contexts_probabilities():
    texts = ["a b"] * 1500 + ["a c"] * 500 + ["d c"] * 1000
    vectors = w2v.train(texts, dim=7, subsample=0, epochs=30)
    given_a = dict(zip(vectors.words, vectors.context_probabilities("a"), strict=True))
    assert given_a["b"] == pytest.approx(0.75, abs=0.06)


def test_cbow_averages_its_context_and_gives_each_word_the_whole_gradient():
    module = randomized(CBOW(10, 4))
    loss = module(torch.tensor([0]), torch.tensor([[1, -1, 2]]), torch.tensor([[3]]))
    loss.backward()
    mean = module.input.weight[1:3].mean(0).detach().requires_grad_()
    true, noise = module.output.weight[[0, 3]].detach() @ mean
    expected = -true.sigmoid().log() - (-noise).sigmoid().log()
    torch.testing.assert_close(loss, expected)
    torch.testing.assert_close(module.input.weight.grad[1], torch.autograd.grad(expected, mean)[0])


@pytest.mark.parametrize(
    "make", [lambda: SkipGram(4, 8), lambda: CBOW(4, 8), lambda: FastText(list("abcd"), 8)]
)
def test_a_module_learns_in_a_loop_of_ones_own(make):
    module = make()
    optimizer = torch.optim.Adam(module.parameters(), lr=0.1)
    for _ in range(60):
        loss = module(torch.tensor([0, 2]), torch.tensor([1, 3]), torch.tensor([[2], [0]]))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    assert loss < 0.01


def test_subwords_of_ten_words_take_little_room(tmp_path):
    w2v.train(LECTURE, model="fasttext", epochs=2).save("model.safetensors")
    assert (tmp_path / "model.safetensors").stat().st_size < 1e6


def test_row_products_have_the_gradients_of_finite_differences():
    generator = torch.Generator().manual_seed(0)
    left, right = (torch.randn(2, n, 5, generator=generator).double() for n in (3, 4))
    operands = (left.requires_grad_(), right.requires_grad_())
    assert torch.autograd.gradcheck(RowProducts.apply, operands, check_batched_grad=True)
    assert torch.autograd.gradgradcheck(RowProducts.apply, operands)


def test_a_module_has_the_same_gradients_under_autocast_and_torch_func():
    module = SkipGram(5, dim=4)
    module.output.weight.data = torch.arange(20.0).view(5, 4) / 20
    batch = (torch.tensor([0, 1]), torch.tensor([[2, 3], [4, -1]]), torch.tensor([[3], [0]]))
    weights = dict(module.named_parameters())
    expected = torch.func.grad(lambda w: torch.func.functional_call(module, w, batch))(weights)
    with torch.autocast("cpu"):
        loss = module(*batch)
    loss.backward()
    for name, weight in weights.items():
        torch.testing.assert_close(weight.grad, expected[name], atol=0.01, rtol=0)
