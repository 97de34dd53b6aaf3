"""The examples, as programs of their own, against Python's PyTorch."""

import os
import re
import runpy
import subprocess

import numpy as np
import torch
from export_probe import Probe
from model_builds import EXAMPLES, MPI, build, mpirun
from PIL import Image
from safetensors.torch import load_file, save_file


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=900, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def script(path):
    return runpy.run_path(str(EXAMPLES / path))


def test_resnet_in_c_classifies_photographs_as_timm_does(tmp_path):
    import timm

    script("resnet/prepare.py")["main"](tmp_path)
    classify = build("cc", ["resnet/classify.c", "resnet/resnet.c"], tmp_path / "classify")
    model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
    mean, deviation = (torch.tensor(model.pretrained_cfg[key]) for key in ("mean", "std"))
    for name, subject in ("china", "palace|monastery|stupa"), ("flower", "daisy"):
        photo = tmp_path / f"{name}.ppm"
        output = run(classify, "model.safetensors", photo, "labels.txt", "logits", cwd=tmp_path)
        assert re.search(subject, output), output
        image = (torch.from_numpy(np.array(Image.open(photo))) / 255 - mean) / deviation
        with torch.no_grad():
            expected = model(image.permute(2, 0, 1)[None])
        logits = load_file(tmp_path / "logits")["logits"]
        torch.testing.assert_close(logits, expected, rtol=0, atol=1e-4)


def test_minilm_from_cpp_embeds_sentences_as_transformers_does(tmp_path):
    from transformers import AutoModel, AutoTokenizer

    name = "sentence-transformers/all-MiniLM-L6-v2"
    tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModel.from_pretrained(name)
    embed = build("c++", ["embeddings/embed.cpp"], tmp_path / "embed")
    sentences = [
        "A cat sleeps on the sofa.",
        "The kitten is napping on a couch!",
        "Quarterly earnings rose 3.5%, unremarkably; analysts didn't blink.",
        "",
        "x" * 101,
    ]
    for batch in sentences[:1], sentences:
        text = "".join(f"{sentence}\n" for sentence in batch)
        output = run(embed, os.environ["TENSORX_MINILM_FOLDER"], tmp_path / "out", input=text)
        tokens = tokenizer(batch, padding=True, return_tensors="pt")
        with torch.no_grad():
            vectors, mask = model(**tokens).last_hidden_state, tokens["attention_mask"][..., None]
        expected = torch.nn.functional.normalize((vectors * mask).sum(1) / mask.sum(1))
        embeddings = load_file(tmp_path / "out")["embeddings"]
        torch.testing.assert_close(embeddings, expected, rtol=0, atol=1e-4)
    likeness = [float(line.split()[0]) for line in output.splitlines()]
    assert likeness[1] > 0.5 > likeness[2]


def test_a_c_program_runs_a_package_with_no_python(probe_folder, tmp_path):
    x, offsets, double = torch.rand(7, 4), torch.arange(7), torch.rand(14, 2).double()
    save_file({"a": x, "b": offsets, "c": double, "d": torch.zeros(2)}, tmp_path / "in")
    program = build("cc", ["program/run.c"], tmp_path / "run")
    loader_log = {"LD_DEBUG": "files", "LD_DEBUG_OUTPUT": str(tmp_path / "log")}
    run(program, probe_folder / "probe.pt2", "in", "out", cwd=tmp_path, env=loader_log)
    y, rest = Probe()(x, (offsets, double), counter=torch.zeros(2))
    torch.testing.assert_close(load_file(tmp_path / "out"), {"0": y, "1": rest["total"], "2": x})
    # The backend asks whether Python's part of PyTorch is there, which is logged but maps nothing.
    log = "".join(log.read_text() for log in tmp_path.glob("log.*"))
    loaded = " ".join(re.findall(r"file=(\S+) .*generating link map", log))
    assert "libtorch_cpu.so" in loaded
    assert "libpython" not in loaded and "libtorch_python" not in loaded


def test_two_mpi_ranks_reach_the_weights_of_one_process(tmp_path):
    from digits_in_pytorch import Trainer

    script("mpi/prepare.py")["main"](tmp_path / "digits")
    train = build(MPI / "mpicc", ["mpi/train.c", "mpi/network.c"], tmp_path / "train")
    mpirun(1, train, tmp_path / "digits", tmp_path / "one")
    output = mpirun(2, train, tmp_path / "digits", tmp_path / "two")
    assert sorted(output.splitlines()) == [f"Rank {i} of 2 has 50.0% of the images" for i in (0, 1)]
    one, two = load_file(tmp_path / "one"), load_file(tmp_path / "two")
    torch.testing.assert_close(two, one, rtol=0, atol=1e-4)

    digits, trainer = load_file(tmp_path / "digits"), Trainer()
    for _ in range(50):
        logits = trainer.step(digits["images"], digits["labels"])
    torch.testing.assert_close(two, trainer.weights, rtol=0, atol=1e-4)
    assert (logits.argmax(1) == digits["labels"]).float().mean() > 0.95


def test_the_library_does_not_depend_on_mpi():
    library = os.path.join(os.environ["TENSORX_PREFIX"], "lib", "libtensorx.so")
    linked = run("readelf", "--dynamic", "--dyn-syms", "--wide", library)
    assert "tx_program_run" in linked
    assert "libmpi" not in linked and "MPI_" not in linked
