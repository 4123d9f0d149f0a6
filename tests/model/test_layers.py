import pytest
import torch
import torch.nn.functional as F

from slotpaint.model.families.compact.painter import mix
from slotpaint.model.nn.layers import linear


@pytest.mark.parametrize(("bias", "relu"), [(None, False), (torch.linspace(-9, 9, 96), True)])
def test_inference_multiplies_as_training_does_whatever_the_layout(bias, relu):
    torch.manual_seed(0)
    weight, rows = torch.randn(96, 128), torch.randn(4, 144, 128)
    for x in (rows, rows[0, :3], rows[:, 1:], rows.mT.contiguous().mT, rows[:1].expand(3, -1, -1), rows[None]):
        for stored in (weight, weight.T.contiguous().T):
            with torch.inference_mode():
                product = linear(x, stored, bias, relu)
            expected = F.linear(x, weight, bias)
            torch.testing.assert_close(product, expected.relu() if relu else expected, atol=1e-4, rtol=1e-5)


@pytest.mark.parametrize("size", [7, 30, 97, 200])
def test_a_painted_box_is_that_box_of_the_interpolated_mixture(size):
    torch.manual_seed(0)
    palette, logits = torch.rand(5, 3), 10 * torch.randn(5, 30, 30)
    whole = torch.einsum("kc,kyx->cyx", palette, F.interpolate(logits[None], size, mode="bilinear")[0].softmax(0))
    rows, columns = slice(size // 3, size - 1), slice(2, size // 2)
    torch.testing.assert_close(mix(palette, logits, size, (rows, columns)), whole[:, rows, columns], atol=1e-4, rtol=0)
