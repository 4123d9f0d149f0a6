"""The `slotpaint` command. Each subcommand imports what it needs, so that `--help` is quick."""

import argparse
import sys
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from slotpaint.errors import InputError
from slotpaint.folders import DEFAULT_MODEL, data_folder

SELECTOR_HELP = "a concept such as hair, a slot's index, or a point as X,Y in fractions"
SLOT_HELP = "a concept (drawn by the seed), a library id, or PICTURE:SELECTOR such as friend.png:hair"


def _serve(args: argparse.Namespace) -> int:
    from slotpaint.server.run import serve

    folder = data_folder(args.data_dir)
    serve(folder, args.device, args.host, args.port, not args.no_browser, args.allow_host, args.allow_origin)
    return 0


def _train(args: argparse.Namespace) -> int:
    from slotpaint.training.run import train

    options = ("name", "minutes", "slots", "pictures", "threads", "data_dir", "device")
    folder = train(args.source, **{option: getattr(args, option) for option in options})
    print(f"The model is in {folder}. `slotpaint serve` lists it as {folder.name}.")
    return 0


def _edit_files(args: argparse.Namespace) -> int:
    from slotpaint import commands

    run = {"replace": commands.replace, "compose": commands.compose, "decompose": commands.decompose}
    return run[args.command](args)


def _shared_options(default: bool) -> argparse.ArgumentParser:
    """These are taken before the subcommand or after it; only the first place may set defaults."""
    parser = argparse.ArgumentParser(add_help=False, argument_default=None if default else argparse.SUPPRESS)
    parser.add_argument("--data-dir", metavar="DIR", help="where your models and saved work live")
    parser.add_argument("--device", choices=["auto", "cpu", "cuda", "mps"], help="auto is CUDA or else the CPU")
    if default:
        parser.set_defaults(device="auto")
    return parser


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "slotpaint",
        description="Compositional image editing with slot models.",
        parents=[_shared_options(True)],
    )
    parser.add_argument("--version", action="version", version=f"slotpaint {version('slotpaint')}")
    subparsers = parser.add_subparsers(dest="command", required=True)

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return subparsers.add_parser(name, help=summary, description=summary, parents=[_shared_options(False)])

    serve = command("serve", "serve the editor and the API")
    serve.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
    serve.add_argument("--port", type=int, default=8000, help="default: %(default)s")
    serve.add_argument("--no-browser", action="store_true", help="do not open the editor")
    serve.add_argument("--allow-host", action="append", default=[], metavar="NAME", help="also answer to this name")
    serve.add_argument("--allow-origin", action="append", default=[], metavar="URL", help="let this site call the API")
    serve.set_defaults(run=_serve)

    train = command("train", "train a model and build its library; the same command resumes")
    train.add_argument("source", help="a folder of pictures, or the built-in data set `avatars`")
    train.add_argument("--name", help="default: the folder's name, or my-avatars")
    train.add_argument("--minutes", type=float, default=15, help="of training in all (default: %(default)s)")
    train.add_argument("--slots", type=int, help="slots a picture (default: 4 for avatars, else 5)")
    train.add_argument(
        "--pictures", type=int, help="how many to render or read (default: 300 avatars a minute, or all)"
    )
    train.add_argument("--threads", type=int, help="default: one a core")
    train.set_defaults(run=_train)

    replace = command("replace", "replace, add or remove a slot in pictures")
    replace.add_argument("--target", metavar="SELECTOR", help=f"{SELECTOR_HELP}; leave it out to add")
    new = replace.add_mutually_exclusive_group(required=True)
    new.add_argument("--with", "--replacement", dest="replacement", metavar="SLOT", help=f"{SLOT_HELP}; or a picture")
    new.add_argument("--remove", action="store_true", help="remove the target")
    replace.add_argument("--no-preserve", action="store_true", help="give the model's whole drawing")

    compose = command("compose", "draw pictures from a prompt of slots")
    compose.add_argument(
        "slots", nargs="+", metavar="SLOT", help=f"{SLOT_HELP}; a FOLDER:SELECTOR gives a picture each"
    )
    compose.add_argument("--count", type=int, default=1, help="pictures to draw, with successive seeds")

    decompose = command("decompose", "write pictures' slots, masks and reconstructions")
    for reader in (replace, decompose):
        reader.add_argument("inputs", nargs="+", type=Path, metavar="PICTURE", help="files, or folders of them")
    for drawer in (replace, compose):
        drawer.add_argument("--seed", type=int, default=0)
        drawer.add_argument("--temperature", type=float, default=0.0)
    for editor in (replace, compose, decompose):
        editor.add_argument(
            "-o",
            "--out",
            type=Path,
            default=Path("slotpaint-out"),
            help="a folder, or a .png for one picture",
        )
        editor.add_argument("--model", default=DEFAULT_MODEL, help="default: %(default)s")
        editor.set_defaults(run=_edit_files)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    try:
        return int(args.run(args))
    except (InputError, OSError) as error:
        print(f"slotpaint {args.command}: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
