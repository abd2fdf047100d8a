"""One vector for each token from a transformer, as the input of an entity recognizer."""

from torch import Tensor, nn
from torch.nn.functional import embedding_bag

from ..features.tokens import SHAPE_COUNT
from .attention import PackedSelfAttention
from .backbone import Backbone
from .layout import Batch, PackedLayout


def embed_shaped_pieces(codes: Tensor, backbone: Backbone, shapes: nn.Embedding) -> Tensor:
    """Return the sum of the wordpiece and shape embeddings for the piece `codes` of `TokenPieceSource`."""
    return backbone.piece_embeddings(codes // SHAPE_COUNT) + shapes(codes % SHAPE_COUNT)


class TokenNetwork(nn.Module):
    """An uncased transformer cannot see capitalization, so an embedding of its token's shape is added to each piece."""

    def __init__(self, backbone: Backbone, *, width: int) -> None:
        super().__init__()
        self.backbone = backbone
        self.shapes = nn.Embedding(SHAPE_COUNT, backbone.piece_embeddings.embedding_dim)
        nn.init.zeros_(self.shapes.weight)
        self.output = nn.Sequential(nn.Linear(backbone.width, width), nn.LayerNorm(width))

    def forward(self, batch: Batch) -> Tensor:
        """Return the (tokens, width) vectors for a batch of `TokenFeaturizer`."""
        backbone, windows = self.backbone, PackedLayout(batch, "window")
        states = backbone.embed(embed_shaped_pieces(batch["pieces"], backbone, self.shapes), windows)
        states = backbone.apply_final_norm(backbone.run_layers(states, PackedSelfAttention(windows))).float()
        return self.output(embedding_bag(batch["token_pieces"], states, batch["token_offsets"], mode="mean")).float()
