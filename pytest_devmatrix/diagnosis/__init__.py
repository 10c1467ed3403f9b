"""Sorting a test's failures into those that are alike, and saying what they have in common."""

from .like_failures import LikeFailures, like_failures, test_key
from .traits import sizes_of

__all__ = ["LikeFailures", "like_failures", "sizes_of", "test_key"]
