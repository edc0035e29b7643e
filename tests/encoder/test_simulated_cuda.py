"""Controls: the simulated card catches the faults that a real one would."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from simulated_cuda import simulated_cuda

from bertspace.analysis.cohesion.bounds import can_quantize


@pytest.fixture
def card():
    with simulated_cuda(memory=1 << 20) as card:
        yield card


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize(
    "mix",
    [
        lambda there, here: there + here,
        lambda there, here: here @ there.T,
        lambda there, here: torch.cat([there[:1].exp(), here]),
        lambda there, here: torch.nn.Linear(2, 2)(there),
        lambda there, here: torch.nn.Linear(2, 2).to("cuda")(here),
        lambda there, here: here[there[0].long()],
        lambda there, here: there.index_copy(0, torch.arange(2), there),
        lambda there, here: ThreadPoolExecutor().submit(torch.add, there, here).result(),
    ],
)
def test_mixed_devices_are_caught(card, mix, mode):
    with mode(), pytest.raises(RuntimeError, match="same device"):
        mix(torch.ones(2, 2, device="cuda"), torch.ones(2, 2))


def test_a_tensor_stays_on_the_card_until_it_is_fetched(card):
    leaf = torch.tensor([1.0, 2.0], device="cuda", requires_grad=True)
    [gradient] = torch.autograd.grad((leaf[[1]] ** 2 * torch.tensor(3)).sum(), leaf)
    assert gradient.is_cuda and gradient.device == torch.device("cuda:0") and not gradient.cpu().is_cuda
    with pytest.raises(TypeError, match="to numpy"):
        gradient.numpy()
    assert gradient.cpu().numpy().tolist() == [0, 12]


def test_a_copy_to_pinned_memory_arrives_only_when_it_is_waited_for(card):
    there, here = torch.ones(2, device="cuda"), torch.zeros(2, 2, pin_memory=True)
    here[0].copy_(there, non_blocking=True)
    event = torch.cuda.current_stream().record_event()
    here[1].copy_(there * 2, non_blocking=True)
    assert here.isnan().all() and card.synchronizations == 0
    event.synchronize()
    assert here[0].tolist() == [1, 1] and here[1].isnan().all()
    assert there.sum().item() == 2 and here[1].tolist() == [2, 2] and card.synchronizations == 2


def test_the_cpus_own_fast_paths_work_beside_it(card):
    on_x86 = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    assert can_quantize.__wrapped__() == on_x86


def test_memory_runs_out_and_comes_back(card):
    held = torch.zeros(200_000, device="cuda")
    with pytest.raises(torch.OutOfMemoryError):
        held + 1
    del held
    assert card.used == 0 and card.peak == 800_000


def test_tf32_rounds_the_cards_products(card, monkeypatch):
    x, eye = torch.full((2, 2), 1 + 2**-12, device="cuda"), torch.eye(2, device="cuda")
    assert (x @ eye).max().item() == 1 + 2**-12
    monkeypatch.setenv("NVIDIA_TF32_OVERRIDE", "1")
    assert (x @ eye).max().item() == 1


def test_two_cards_have_their_own_memory_and_do_not_mix():
    with simulated_cuda(memory=1 << 20, cards=2) as card:
        first = torch.ones(200_000, device="cuda")
        second = first.to("cuda:1")
        assert [each.used for each in card.all] == [800_000] * 2 and (second[:2] * 2).device.index == 1
        with pytest.raises(RuntimeError, match="same device"):
            first[:2] + second[:2]
