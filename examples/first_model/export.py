import torch

torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(3, 16), torch.nn.Tanh(), torch.nn.Linear(16, 2))
batch = {0: torch.export.Dim("batch")}
program = torch.export.export(model, (torch.zeros(4, 3),), dynamic_shapes=[batch])
torch.export.save(program, "model.pt2")
