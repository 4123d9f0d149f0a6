"""Time the frozen networks beside plain `transformers` in float32: python benchmarks/runtimes.py PICTURE

Each way's error is the distance of its outputs from that baseline's, over their length. `--others` also tries other
runtimes, and needs `pip install onnx onnxruntime openvino`.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
import warnings
from copy import deepcopy
from pathlib import Path

import torch
import transformers
from PIL import Image

from slotpaint.imaging.pictures import to_tensor
from slotpaint.model.devices import has_bfloat16
from slotpaint.model.pretrained.dinov2 import IMAGENET_MEAN, IMAGENET_STD, Backbone
from slotpaint.model.pretrained.downloads import DINOV2, SAM2, backbone_folder
from slotpaint.model.pretrained.sam2 import Sam, load_network

CPU = torch.device("cpu")
CLICKS = torch.tensor([[(0.5, 0.5)], [(0.5, 0.2)], [(0.1, 0.1)], [(0.5, 0.9)]]), torch.ones(4, 1, dtype=torch.long)

# Both runtimes report their use to their makers unless they are stopped before they are imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules["openvino_telemetry"] = None
transformers.logging.disable_progress_bar()


class PlainDinov2(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.network = transformers.Dinov2Model.from_pretrained(backbone_folder(DINOV2)).requires_grad_(False)

    def forward(self, images):
        tokens = self.network((images - IMAGENET_MEAN) / IMAGENET_STD).last_hidden_state
        return tokens[:, 1:].transpose(1, 2).reshape(len(images), -1, images.shape[2] // 14, images.shape[3] // 14)


class PlainSam(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.network = load_network(backbone_folder(SAM2), 512)

    def forward(self, image):
        return self.network.get_image_embeddings(((image - IMAGENET_MEAN) / IMAGENET_STD)[None])

    def outline(self, embedding, points, labels):
        found = self.network(
            input_points=points[None] * 512 - 0.5, input_labels=labels[None], image_embeddings=embedding
        )
        return found.pred_masks[0], found.iou_scores[0]


def in_int8(plain):
    with warnings.catch_warnings(action="ignore"):
        layers = {torch.nn.Linear: torch.ao.quantization.per_channel_dynamic_qconfig}
        return torch.ao.quantization.quantize_dynamic(plain, layers)


def in_bfloat16(plain):
    network = deepcopy(plain)
    for layer in network.modules():
        if isinstance(layer, torch.nn.Linear):
            layer.bfloat16()
    return torch.autocast("cpu", torch.bfloat16)(network.forward)


def other_runtimes(plain, example):
    """Convert a network for inputs of one shape, which suits each runtime best."""
    import onnxruntime
    import openvino
    from onnxruntime.quantization import quantize_dynamic

    def by_onnx_runtime(file):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        session = onnxruntime.InferenceSession(file, options)
        return lambda inputs: session.run(None, {"inputs": inputs.numpy()})

    def by_openvino(file, precision):
        settings = {"INFERENCE_NUM_THREADS": torch.get_num_threads(), "INFERENCE_PRECISION_HINT": precision}
        compiled = openvino.Core().compile_model(file, "CPU", settings)
        return lambda inputs: compiled(inputs.numpy()).to_tuple()

    def prepared(step, work, *arguments, **options):
        start = time.process_time()
        result = work(*arguments, **options)
        print(f"  {step} took {time.process_time() - start:.1f} s of processor time")
        return result

    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        exact, small = (str(Path(folder) / name) for name in ("exact.onnx", "small.onnx"))
        prepared("Exporting", torch.onnx.export, plain.eval(), (example,), exact, input_names=["inputs"], dynamo=False)
        prepared("Quantising", quantize_dynamic, exact, small, ["MatMul"], per_channel=True)
        ways = {
            "ONNX Runtime, float32": prepared("Loading in ONNX Runtime", by_onnx_runtime, exact),
            "ONNX Runtime, int8": by_onnx_runtime(small),
            "OpenVINO, float32": prepared("Loading in OpenVINO", by_openvino, exact, "f32"),
        }
        return ways | ({"OpenVINO, bfloat16": by_openvino(exact, "bf16")} if has_bfloat16(CPU) else {})


def ways_to_run(plain, ours, example, others):
    ways = {"transformers, float32": plain, "Slotpaint": ours}
    if others:
        ways["transformers, int8"] = in_int8(plain)
        if has_bfloat16(CPU):
            ways["transformers, bfloat16"] = in_bfloat16(plain)
        ways |= other_runtimes(plain, example)
    return ways


def flat(outputs):
    """Join the outputs, so that each counts alike whatever its size."""
    tensors = [torch.as_tensor(each).float() for each in outputs]
    return torch.cat([each.flatten() / each.numel() ** 0.5 for each in tensors])


def compare(ways, inputs, repeats, clock):
    """Print each way's median time. They take turns, so a machine's drift slows them alike."""
    outputs = {name: flat(way(inputs)) for name, way in ways.items()}
    times = {name: [] for name in ways}
    for _ in range(repeats):
        for name, way in ways.items():
            start = clock()
            way(inputs)
            times[name].append(clock() - start)
    first = next(iter(ways))
    for name in ways:
        seconds, error = statistics.median(times[name]), (outputs[name] - outputs[first]).norm() / outputs[first].norm()
        gain = statistics.median(times[first]) / seconds
        print(f"  {name:24}{1000 * seconds:6.0f} ms {gain:5.2f} times as fast, error {error:.1%}", flush=True)


@torch.no_grad()
def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("picture", type=Path)
    parser.add_argument("--others", action="store_true")
    parser.add_argument("--threads", type=int, default=1, help="a server gives each network one")
    parser.add_argument("--repeats", type=int, default=9)
    parser.add_argument("--processor-time", action="store_true", help="time this process alone, on a busy machine")
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    timing = args.repeats, time.process_time if args.processor_time else time.perf_counter
    close_up, square = (to_tensor(Image.open(args.picture).convert("RGB").resize((n, n))) for n in (336, 512))
    print(f"{torch.backends.cpu.get_cpu_capability()}, bfloat16: {has_bfloat16(CPU)}")

    print("DINOv2 on a close-up of 336 px")
    backbone = Backbone(backbone_folder(DINOV2), CPU)
    compare(ways_to_run(PlainDinov2(), backbone, close_up[None], args.others), close_up[None], *timing)
    print("SAM's encoder at 512 px")
    plain, sam = PlainSam(), Sam(backbone_folder(SAM2), CPU)
    compare(ways_to_run(plain, sam.embed, square, args.others), square, *timing)
    print("SAM's decoder on four clicks")
    theirs, ours = plain(square), sam.embed(square)
    ways = {
        "transformers, float32": lambda clicks: plain.outline(theirs, *clicks),
        "Slotpaint": lambda clicks: sam.outline(ours, *clicks),
    }
    compare(ways, CLICKS, *timing)


if __name__ == "__main__":
    main()
