"""Exports DistilBERT with a new head, in training mode, and makes its data: export.py FOLDER"""

import itertools
import sys
from pathlib import Path

import torch
from safetensors.torch import save_file
from transformers import AutoModelForSequenceClassification, AutoTokenizer

MODEL = "distilbert/distilbert-base-uncased"
SUBJECTS = ["film", "meal", "hotel", "book", "concert", "service"]
VERDICTS = [
    ["awful", "dull", "terrible", "a waste", "very poor", "disappointing"],
    ["superb", "lovely", "excellent", "a delight", "very good", "wonderful"],
]


class Classifier(torch.nn.Module):
    """The two logits of each sentence."""

    def __init__(self) -> None:
        super().__init__()
        torch.manual_seed(0)
        self.bert = AutoModelForSequenceClassification.from_pretrained(
            MODEL, attn_implementation="eager"
        )

    def forward(self, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        return self.bert(input_ids=ids, attention_mask=mask).logits


def main(folder: Path) -> None:
    cases = list(itertools.product(SUBJECTS, (0, 1), range(len(VERDICTS[0]))))
    reviews = [f"the {subject} was {VERDICTS[label][i]}" for subject, label, i in cases]
    tokens = AutoTokenizer.from_pretrained(MODEL)(reviews, padding=True, return_tensors="pt")
    ids, mask = tokens["input_ids"], tokens["attention_mask"]
    labels = torch.tensor([label for _, label, _ in cases])
    save_file({"ids": ids, "mask": mask, "labels": labels}, folder / "reviews.safetensors")
    program = torch.export.export(Classifier().train(), (ids[:8].clone(), mask[:8].clone()))
    torch.export.save(program, folder / "model.pt2")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
