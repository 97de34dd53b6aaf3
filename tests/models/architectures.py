"""Real architectures, most of them made tiny so that they export quickly.

Each entry gives a model, a function from a seed to its inputs as keywords, and the dims that vary.
The sizes of the inputs grow with the seed.
"""

import torch
from torch import nn
from torch.export import Dim

BATCH, ANY = {0: Dim.DYNAMIC}, Dim.AUTO
TINY_TEXT = {"vocab_size": 50, "hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
TINY_DECODER = TINY_TEXT | {"intermediate_size": 32, "num_key_value_heads": 1, "use_cache": False}


def image_model(name, side=32, varies=True, train=False, **options):
    def make():
        import timm

        model = timm.create_model(name, **({"num_classes": 5} | options)).train(train)
        step = 32 if varies else 0
        dims = BATCH | ({2: ANY, 3: ANY} if varies else {})

        def inputs(seed):
            return {"x": torch.randn(2 + seed, 3, side + step * seed, side + 2 * step * seed)}

        return model, inputs, {"x": dims}

    return make


def tokens(seed):
    ids = torch.randint(3, 50, (2 + seed, 7 + 3 * seed))
    return {
        "input_ids": ids,
        "attention_mask": (torch.arange(ids.shape[1]) < ids[:, :1] + 2).long(),
    }


def transformer(kind, inputs=tokens, pretrained=None, **settings):
    def make():
        import transformers

        if pretrained:
            model = transformers.AutoModel.from_pretrained(pretrained)
        else:
            model_class = getattr(transformers, kind)
            model = model_class(model_class.config_class(**settings))
        examples = inputs(0).items()
        dims = {name: BATCH | ({1: ANY} if it.ndim == 2 else {}) for name, it in examples}
        return model.eval(), inputs, dims

    return make


def with_decoder(inputs):
    return lambda seed: (
        inputs(seed) | {"decoder_input_ids": torch.randint(50, (2 + seed, 4 + seed))}
    )


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(3, 4, 2, batch_first=True, bidirectional=True)
        self.gru = nn.GRU(8, 2, batch_first=True)

    def forward(self, x):
        y, (hidden, cell) = self.lstm(x)
        return self.gru(y)[0], hidden, cell


class UNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.down = nn.Sequential(nn.Conv3d(1, 4, 3, padding=1), nn.GroupNorm(2, 4), nn.PReLU())
        self.up, self.out = nn.ConvTranspose3d(4, 2, 2, 2), nn.Conv3d(10, 1, 1)
        self.drop = nn.Dropout3d()

    def forward(self, x):
        fine = self.down(x)
        coarse = self.drop(nn.functional.max_pool3d(fine, 2))
        smooth = nn.functional.interpolate(coarse, scale_factor=2.0, mode="trilinear")
        return self.out(torch.cat([fine, self.up(coarse), smooth], 1))


class FourierOperator(nn.Module):
    def __init__(self):
        super().__init__()
        self.modes = nn.Parameter(torch.randn(3, 3, 4, dtype=torch.complex64))

    def forward(self, x):
        low = torch.einsum("bim,iom->bom", torch.fft.rfft(x)[..., :4], self.modes)
        return nn.functional.gelu(torch.fft.irfft(low, n=x.shape[-1]) + x)


class MessagePassing(nn.Module):
    """Its edges join the points within a cut-off, so their number depends on the data."""

    def __init__(self):
        super().__init__()
        self.message, self.update = nn.Linear(3, 4), nn.GRUCell(4, 3)

    def forward(self, x):
        sender, receiver = ((x[:, None] - x).square().sum(2) < 4).nonzero().unbind(1)
        messages = self.message(x[sender] - x[receiver]).tanh()
        return self.update(x.new_zeros(x.shape[0], 4).index_add(0, receiver, messages), x)


class Sequences(nn.Module):
    def __init__(self):
        super().__init__()
        self.inner = nn.Transformer(8, 2, 1, 1, 16, batch_first=True)

    def forward(self, x):
        mask = nn.Transformer.generate_square_subsequent_mask(x.shape[1])
        return self.inner(x, x.flip(1), tgt_mask=mask, tgt_is_causal=True)


def own(model_class, shape, dims):
    return lambda: (model_class(), lambda seed: {"x": torch.randn(shape(seed))}, {"x": dims})


SMALL_VIT = {"img_size": 32, "embed_dim": 16, "num_heads": 2, "depth": 1}
SMALL_SEQ2SEQ = {"vocab_size": 50, "d_model": 16, "use_cache": False}
SMALL_BART = SMALL_SEQ2SEQ | {
    f"{side}_{setting}": value
    for side in ("encoder", "decoder")
    for setting, value in {"layers": 1, "attention_heads": 2, "ffn_dim": 16}.items()
}
ARCHITECTURES = {
    "resnet18, pretrained": image_model("resnet18.a1_in1k", 64, pretrained=True, num_classes=1000),
    "minilm, pretrained": transformer("", pretrained="sentence-transformers/all-MiniLM-L6-v2"),
    "distilbert, pretrained": transformer("", pretrained="distilbert/distilbert-base-uncased"),
    "resnet, training": image_model("test_resnet", 64, train=True),
    "efficientnet": image_model("test_efficientnet", 64),
    "convnext": image_model("test_convnext", 64),
    "nfnet": image_model("test_nfnet", 64, varies=False),
    "byobnet": image_model("test_byobnet", 64, varies=False),
    "mambaout": image_model("test_mambaout", 64, varies=False),
    "vit": image_model("vit_tiny_patch16_224", varies=False, **SMALL_VIT),
    "eva": image_model("eva02_tiny_patch14_224", 28, varies=False, **SMALL_VIT | {"img_size": 28}),
    "mlp-mixer": image_model("mixer_s16_224", varies=False, img_size=32),
    "swin": image_model(
        "swin_tiny_patch4_window7_224",
        varies=False,
        **{"img_size": 32, "window_size": 4, "embed_dim": 8, "depths": (2, 1), "num_heads": (1, 2)},
    ),
    "roberta": transformer("RobertaForMaskedLM", intermediate_size=32, **TINY_TEXT),
    "albert": transformer("AlbertModel", intermediate_size=32, embedding_size=8, **TINY_TEXT),
    "mpnet": transformer("MPNetModel", intermediate_size=32, **TINY_TEXT),
    "gpt2": transformer("GPT2LMHeadModel", use_cache=False, **TINY_TEXT),
    "gpt-neox": transformer("GPTNeoXModel", intermediate_size=32, use_cache=False, **TINY_TEXT),
    "llama": transformer("LlamaForCausalLM", **TINY_DECODER),
    "qwen3": transformer("Qwen3ForCausalLM", head_dim=8, **TINY_DECODER),
    "gemma2": transformer("Gemma2ForCausalLM", head_dim=8, **TINY_DECODER),
    "t5": transformer(
        "T5Model", with_decoder(tokens), d_kv=8, d_ff=16, num_layers=1, num_heads=2, **SMALL_SEQ2SEQ
    ),
    "bart": transformer("BartModel", with_decoder(tokens), **SMALL_BART),
    "whisper": transformer(
        "WhisperModel",
        with_decoder(lambda seed: {"input_features": torch.randn(2 + seed, 4, 20)}),
        **SMALL_BART | {"num_mel_bins": 4, "max_source_positions": 10, "pad_token_id": 0},
    ),
    "dinov2": transformer(
        "Dinov2Model",
        lambda seed: {"pixel_values": torch.randn(2 + seed, 3, 28, 42)},
        image_size=28,
        **TINY_TEXT,
    ),
    "lstm and gru": own(Recurrent, lambda seed: (2 + seed, 5, 3), BATCH),
    "3d u-net": own(UNet, lambda seed: (2 + seed, 1, 4, 6, 4 + 2 * seed), BATCH | {4: ANY}),
    "fourier operator": own(FourierOperator, lambda seed: (2, 3, 16 + 5 * seed), {2: ANY}),
    "message passing": own(MessagePassing, lambda seed: (5 + 4 * seed, 3), BATCH),
    "encoder and decoder": own(Sequences, lambda seed: (2 + seed, 5 + seed, 8), BATCH | {1: ANY}),
}
# These run in `make test`.
SLICE = ["resnet, training", "llama", "fourier operator", "message passing"]
