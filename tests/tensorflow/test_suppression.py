"""Every kind of non-maximum suppression, against TensorFlow."""

import numpy as np
import pytest

from tests.support.tensorflow import check_tf, normal, tf

ops = tf.raw_ops


def boxes(*shape):
    """Some have their corners the other way round, and some leave the unit square."""
    return normal(*shape, 4) * 0.2 + np.float32([0.3, 0.3, 0.7, 0.7])


def every_version(boxes, scores, limit, overlap=0.3, floor=0.1):
    common = {"boxes": boxes, "scores": scores, "max_output_size": limit, "iou_threshold": overlap}
    floored = dict(common, score_threshold=floor)
    return [
        ops.NonMaxSuppression(**common),
        ops.NonMaxSuppressionV2(**common),
        ops.NonMaxSuppressionV3(**floored),
        ops.NonMaxSuppressionV4(**floored),
        ops.NonMaxSuppressionV4(**floored, pad_to_max_output_size=True),
        ops.NonMaxSuppressionV5(**floored, soft_nms_sigma=0.0),
        ops.NonMaxSuppressionV5(**floored, soft_nms_sigma=0.4, pad_to_max_output_size=True),
    ]


def test_every_version():
    sizes = (30, 5), (9, 20), (4, 0), (0, 3)
    feeds = [{"boxes": boxes(n), "scores": normal(n), "limit": np.int32(k)} for n, k in sizes]
    check_tf(every_version, *feeds)


@pytest.mark.parametrize("overlap", [0.0, 0.5, 1.0])
def test_a_tie_with_the_overlap_keeps_a_box_and_one_with_the_score_drops_it(overlap):
    feed = {
        "boxes": np.float32([[0, 0, 2, 2], [0, 0, 2, 1], [5, 5, 6, 6], [0, 0, 2, 2], [8, 8, 9, 9]]),
        "scores": np.float32([0.9, 0.8, 0.25, 0.7, 0.8]),
    }
    check_tf(lambda **inputs: every_version(**inputs, limit=5, overlap=overlap, floor=0.25), feed)


def test_with_overlaps():
    sizes = (12, 3), (6, 9), (3, 0), (0, 2)
    feeds = [{"overlaps": normal(n, n), "scores": normal(n), "k": np.int32(k)} for n, k in sizes]
    suppress = tf.image.non_max_suppression_overlaps
    check_tf(lambda overlaps, scores, k: suppress(overlaps, scores, k, 0.5, -0.5), *feeds)


@pytest.mark.parametrize("variants", [1, 3])
def test_combined(variants):
    def build(boxes, scores):
        suppress = tf.image.combined_non_max_suppression
        return [
            suppress(boxes, scores, 4, 7, 0.3, 0.2),
            suppress(boxes, scores, 2, 20, 0.3, 0.2, pad_per_class=True, clip_boxes=False),
            suppress(boxes, scores - 1, 6, 25, 0.2),  # scores below TensorFlow's filler of -1
            suppress(boxes, scores, 4, 7, 0.3, 100.0),
        ]

    sizes = (2, 15), (1, 3)
    check_tf(build, *({"boxes": boxes(*s, variants), "scores": normal(*s, 3)} for s in sizes))
