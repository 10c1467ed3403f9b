"""A small transformer and a small convolutional network, each with one step of training."""

import torch
from torch import nn
from torch.nn import functional as F

WIDTH, HEADS, TOKENS, WORDS, CLASSES = 64, 4, 40, 100, 40


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.other_norm = nn.LayerNorm(WIDTH), nn.RMSNorm(WIDTH)
        self.qkv, self.out = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH, bias=False)
        self.mlp = nn.Sequential(nn.Linear(WIDTH, 96), nn.SiLU(), nn.Linear(96, WIDTH))

    def forward(self, x):
        q, k, v = self.qkv(self.norm(x)).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.out(mixed.transpose(1, 2).flatten(2))
        return x + self.mlp(self.other_norm(x))


class Transformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.head = nn.Embedding(WORDS, WIDTH), nn.Linear(WIDTH, WORDS)
        own = nn.TransformerEncoderLayer(WIDTH, HEADS, 96, 0.0, "gelu", batch_first=True)
        self.layers = nn.Sequential(Block(), Block(), own)

    def forward(self, tokens):
        return self.head(self.layers(self.embedding(tokens))).flatten(0, 1)


def convolutional():
    return nn.Sequential(
        *(nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2, (2, 1))),
        *(nn.Conv2d(8, 8, 3, groups=2), nn.GroupNorm(2, 8), nn.Hardswish()),
        *(nn.AvgPool2d(2, 1), nn.Conv2d(8, 12, 3, stride=2), nn.Tanh()),
        *(nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Linear(48, CLASSES)),
    )


def step_of(name, device, dtype, seed=0):
    """Return a function that runs the named model forward and backward, and updates it."""
    torch.manual_seed(seed)
    if name == "transformer":
        model, batch = Transformer(), torch.randint(WORDS, (2, TOKENS))
        labels = torch.randint(WORDS, (2 * TOKENS,))
    else:
        model, batch = convolutional(), torch.randn(4, 3, 16, 40).to(dtype)
        labels = torch.randint(CLASSES, (4,))
    model, batch, labels = model.to(device, dtype), batch.to(device), labels.to(device)
    optimizer = torch.optim.AdamW(model.parameters(), foreach=True)

    def step(updates=True):
        optimizer.zero_grad()
        F.cross_entropy(model(batch), labels).backward()
        if updates:
            optimizer.step()

    return step
