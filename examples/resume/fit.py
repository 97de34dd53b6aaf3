"""Fits a small network to a sine, and goes on where it stopped if it is run again: fit.py FILE"""

import os
import sys

import tensorx as tx

path = sys.argv[1]
tx.manual_seed(0)
weights = {"hidden": tx.randn([64, 1]), "bias": tx.randn([64]), "out": tx.zeros([1, 64])}
for weight in weights.values():
    weight.requires_grad = True
optimizer = tx.AdamW(weights, lr=0.02)

start = 0
if os.path.exists(path):
    saved = tx.load_safetensors(path)
    with tx.no_grad():
        for name, weight in weights.items():
            weight.copy_(saved.pop(f"model.{name}"))
    tx.set_rng_state(saved.pop("rng"))
    start = int(saved.pop("done"))
    optimizer.load_state_dict(saved)

for step in range(start, 400):
    x = 2 * tx.randn([32, 1])
    hidden = tx.linear(x, weights["hidden"], weights["bias"]).tanh().dropout(0.02, True)
    loss = (tx.linear(hidden, weights["out"]) - x.sin()).square().mean()
    optimizer.zero_grad()
    loss.backward()
    tx.clip_grad_norm_(weights, 1.0)
    optimizer.param_groups[0]["lr"] = 0.02 * (1 - step / 400)
    optimizer.step()
    if (step + 1) % 50 == 0:
        state = {f"model.{name}": weight for name, weight in weights.items()}
        state |= {"rng": tx.get_rng_state(), "done": tx.tensor(step + 1)}
        tx.save_safetensors(path, state | optimizer.state_dict())
        print(f"step {step + 1} loss {float(loss):.4f}", flush=True)
