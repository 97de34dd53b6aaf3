"""Exports ResNet-18 with the steps that let it take a photograph's bytes: export.py FILE"""

import sys

import timm
import torch


class Classifier(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.network = timm.create_model("resnet18.a1_in1k", pretrained=True)
        self.mean = torch.tensor(self.network.pretrained_cfg["mean"])
        self.deviation = torch.tensor(self.network.pretrained_cfg["std"])

    def forward(self, photo: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        image = (photo / 255 - self.mean) / self.deviation
        chances = self.network(image.permute(2, 0, 1)[None])[0].softmax(0)
        return chances.max(), chances.argmax()


def main(path: str) -> None:
    photo = torch.zeros(224, 224, 3, dtype=torch.uint8)
    program = torch.export.export(Classifier().eval(), (photo,))
    torch.export.save(program, path)


if __name__ == "__main__":
    main(sys.argv[1])
