import pytest
import torch
from swish import swish

ON_A_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=ON_A_GPU)])
@pytest.mark.parametrize("size", [0, 1, 4099])
def test_it_agrees_with_silu(device, size):
    x = torch.linspace(-20, 20, size, device=device)
    torch.testing.assert_close(swish(x), torch.nn.functional.silu(x))
