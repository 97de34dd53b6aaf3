"""usage: fortran_model.py FILE

Exports the small network that fortran_calls.cpp times: 8 inputs and 4 outputs, for any batch.
"""

import sys

import torch
from torch import nn

network = nn.Sequential(nn.Linear(8, 16), nn.Tanh(), nn.Linear(16, 4))
sizes = ({0: torch.export.Dim("batch")},)
program = torch.export.export(network, (torch.ones(2, 8),), dynamic_shapes=sizes)
torch.export.save(program, sys.argv[1])
