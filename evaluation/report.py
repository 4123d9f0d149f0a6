"""Write `report.json`, and `report.html` with its pictures inside it."""

import base64
import json
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

from jinja2 import Environment, FileSystemLoader
from PIL import Image

from slotpaint.editing.studio import Studio
from slotpaint.evaluation.evaluator import Figures, ModelReport
from slotpaint.imaging.pictures import png_bytes, shrink
from slotpaint.saving import write_whole

VERSION = 1
JSON = "report.json"
HTML = "report.html"
WIDEST_PICTURE = 1440


def _data_url(picture: Image.Image) -> str:
    """Encode a picture for the page. It is lossless, as the pictures are evidence."""
    png = png_bytes(shrink(picture, WIDEST_PICTURE, Image.Resampling.BOX))
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"


def about(studio: Studio) -> Figures:
    """Return what every report says of a model."""
    checkpoint = studio.checkpoint
    return {"name": studio.name, "fingerprint": checkpoint.fingerprint, "family": checkpoint.settings.family}


def distance_name(report: Figures) -> str:
    return "FID" if report["features"]["name"] == "Inception" else "Fréchet distance (DINOv2)"


def write_pages(folder: Path, figures: Figures, template: str, **shown: object) -> Figures:
    """Write both files, and return the JSON. The page's `template` gets that as `report`, and `shown` besides."""
    made = {"version": VERSION, "slotpaint": version("slotpaint"), "made": datetime.now(UTC).isoformat("T", "seconds")}
    report = made | figures
    loader = FileSystemLoader(Path(__file__).parent)
    environment = Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["data_url"] = _data_url
    page = environment.get_template(template).render(report=report, models=report["models"], **shown)
    texts = {JSON: json.dumps(report, indent=1) + "\n", HTML: page}
    write_whole({folder / name: text.encode(errors="backslashreplace") for name, text in texts.items()})
    return report


def write_report(folder: Path, shared: Figures, results: Sequence[ModelReport]) -> Figures:
    """Report on models that draw. `shared` has the figures that belong to no one model."""
    figures = shared | {"models": [result.figures for result in results]}
    return write_pages(folder, figures, HTML, results=results, distance=distance_name(shared))


def summary(report: Figures) -> str:
    """Return the main figures as a few lines for a terminal."""
    if "features" not in report:
        measures = [
            f"{model['name']}, {name}: " + ", ".join(f"{key} {value:.4g}" for key, value in figures.items())
            for model in report["models"]
            for name, figures in model.items()
            if isinstance(figures, dict)
        ]
        return "\n".join(measures + report["notes"])
    lines = [
        f"{distance_name(report)} of {report['samples']:,} compositions, where the floor is {report['floor']:.1f}:"
    ]
    lines += [f"  {model['composition']['frechet']:8.1f}  {model['name']}" for model in report["models"]]
    if "study" in report:
        lines.append(f"People can vote at /vote?study={report['study']} of `slotpaint serve`.")
    return "\n".join(lines + report["notes"])
