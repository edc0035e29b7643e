"""The recipe of Karidi et al. (2021), written from its description with plain transformers and torch.optim.

Adam at a rate of 0.3 decaying linearly over 1,000 steps, the gradient's norm clipped at 1, the best of 5
random starts, one sentence at a time.
"""

import torch
from transformers import AutoModelForMaskedLM

STEPS, STARTS, RATE = 1000, 5, 0.3


def load(folder):
    return AutoModelForMaskedLM.from_pretrained(folder, dtype=torch.float32).eval().requires_grad_(False)


def scheduled_adam(parameters, steps):
    optimizer = torch.optim.Adam(parameters, lr=RATE, eps=1e-8)
    return optimizer, torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 1 - step / steps)


def published_steps(network, cloze, target, start):
    """Yields z after each step. As published, z is a row of the embedding table, and the head runs."""
    table = network.get_input_embeddings()
    weight = table.weight = torch.nn.Parameter(table.weight.detach().clone())
    spare = len(weight) - 1
    weight.data[spare] = torch.as_tensor(start)
    ids = torch.tensor([cloze.ids])
    ids[0, cloze.focus] = spare
    optimizer, schedule = scheduled_adam([weight], STEPS)
    while True:
        optimizer.zero_grad()
        states = network(ids, output_hidden_states=True).hidden_states[-1]
        (states[0, cloze.focus] - torch.as_tensor(target)).square().sum().backward()
        weight.grad[:spare] = 0
        torch.nn.utils.clip_grad_norm_([weight], 1.0)
        optimizer.step()
        schedule.step()
        yield weight[spare].detach().numpy().copy()


def lean_steps(network, clozes, targets, starts, steps=STEPS):
    """Yields the vectors and their losses before each step, and after the last.

    The same optimiser with a gradient for z alone and no masked-LM head. Adam works element by element and
    each z is clipped by its own norm, so sentences in a batch get the arithmetic that each would get alone.
    """
    ids = torch.nn.utils.rnn.pad_sequence([torch.tensor(cloze.ids) for cloze in clozes], batch_first=True)
    real = torch.arange(ids.shape[1]) < torch.tensor([[len(cloze)] for cloze in clozes])
    focus = torch.arange(len(clozes)), torch.tensor([cloze.focus for cloze in clozes])
    words = network.get_input_embeddings()(ids).detach()
    vectors = [torch.tensor(start, dtype=torch.float32, requires_grad=True) for start in starts]
    optimizer, schedule = scheduled_adam(vectors, steps)
    for _ in range(steps + 1):
        optimizer.zero_grad()
        given = words.index_put(focus, torch.stack(vectors))
        states = network.base_model(inputs_embeds=given, attention_mask=real.long())[0]
        losses = (states[focus] - torch.as_tensor(targets)).square().sum(dim=1)
        yield torch.stack(vectors).detach().numpy(), losses.detach().numpy()
        losses.sum().backward()
        for vector in vectors:
            torch.nn.utils.clip_grad_norm_([vector], 1.0)
        optimizer.step()
        schedule.step()
