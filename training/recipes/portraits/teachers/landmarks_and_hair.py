"""Label pictures with MediaPipe's face mesh, hair segmenter and selfie segmenter.

    python landmarks_and_hair.py PICTURES OUT hair_segmentation.tflite

MediaPipe 0.10.14 needs an older protobuf than Slotpaint does. So this runs in an environment of its own, and imports
nothing of ours. `parts.py` turns what it writes into masks.
"""

import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

# Of the mesh's 468 points: the face's outline, the eyes, the brows, the nose and the mouth.
OUTLINE = [10, 297, 284, 389, 454, 361, 397, 379, 400, 152, 176, 150, 172, 132, 234, 162, 54, 67]
FEATURES = [33, 133, 159, 145, 263, 362, 386, 374, 70, 105, 107, 300, 334, 336, 168, 1, 98, 327, 61, 291, 0, 17]
HAIR_SIDE = 512
# The sides of the crops that the hair segmenter sees, in heights of the face.
HAIR_CROPS = (2.2, 3.0, 4.2)


def hair_segmenter(weights: Path) -> Any:
    """Load the hair segmenter, adding the metadata that MediaPipe's tasks need and its weights lack."""
    tasks = import_module("mediapipe.tasks.python")
    writer = import_module("mediapipe.tasks.python.metadata.metadata_writers.image_segmenter")
    labels = writer.metadata_writer.Labels().add(["background", "hair"])
    described = writer.MetadataWriter.create(
        bytearray(weights.read_bytes()), [0], [255], labels, writer.Activation.SOFTMAX
    )
    options = tasks.BaseOptions(model_asset_buffer=bytes(described.populate()[0]))
    return tasks.vision.ImageSegmenter.create_from_options(tasks.vision.ImageSegmenterOptions(options))


def hair_of(segmenter: Any, picture: NDArray[Any], landmarks: NDArray[Any]) -> NDArray[Any]:
    """Return the hair's probability (height, width), averaged over crops around the head and their mirror images."""
    mediapipe = import_module("mediapipe")
    total = np.zeros(picture.shape[:2], np.float32)
    weight = np.zeros_like(total)
    x, y = landmarks.mean(0)
    for heights in HAIR_CROPS:
        scale = HAIR_SIDE / (heights * np.ptp(landmarks[:, 1]))
        for flip in (1, -1):
            crop = np.array(
                [[flip * scale, 0, HAIR_SIDE / 2 - flip * scale * x], [0, scale, HAIR_SIDE / 2 - scale * y]]
            )
            smooth = cv2.GaussianBlur(picture, (0, 0), max(0.3 / scale, 0.1))
            view = cv2.warpAffine(smooth, crop, (HAIR_SIDE, HAIR_SIDE), borderValue=(128, 128, 128))
            # The fourth band is the previous frame's mask, and there is none.
            image = mediapipe.Image(mediapipe.ImageFormat.SRGBA, np.dstack([view, 0 * view[..., 0]]))
            hair = segmenter.segment(image).confidence_masks[1].numpy_view()
            for sums, values in ((total, hair), (weight, np.ones_like(hair))):
                sums += cv2.warpAffine(
                    values, crop, picture.shape[1::-1], flags=cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
                )
    return np.asarray(total / weight.clip(1e-3))


def main(pictures: Path, out: Path, hair_weights: Path) -> None:
    solutions = import_module("mediapipe").solutions
    mesh = solutions.face_mesh.FaceMesh(static_image_mode=True)
    selfie = solutions.selfie_segmentation.SelfieSegmentation(0)
    segmenter = hair_segmenter(hair_weights)
    for file in sorted(pictures.rglob("*.jpg")):
        picture = np.ascontiguousarray(np.asarray(cv2.imread(str(file)))[..., ::-1])
        # The detector misses a face that fills its picture.
        margin = len(picture) // 4 if len(picture) < HAIR_SIDE else 0
        padded = np.pad(picture, ((margin, margin), (margin, margin), (0, 0)), constant_values=128)
        if not (faces := mesh.process(padded).multi_face_landmarks):
            continue
        points = np.array([(point.x, point.y) for point in faces[0].landmark])[OUTLINE + FEATURES]
        landmarks = (points * padded.shape[1::-1] - margin).astype(np.float32)
        hair = hair_of(segmenter, picture, landmarks)
        person = selfie.process(picture).segmentation_mask
        target = out / file.relative_to(pictures).with_suffix(".npz")
        target.parent.mkdir(parents=True, exist_ok=True)
        np.savez_compressed(target, landmarks=landmarks, hair=np.uint8(255 * hair), person=np.uint8(255 * person))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:4]))
