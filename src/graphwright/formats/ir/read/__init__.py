"""The readers, which import each IR layer as graphwright's ops. One module per op family."""
