"""Score the predictions that HINT3's authors published for five platforms, as `dialoglue score` does any system's."""

import argparse
from pathlib import Path

import dialoglue
from benchmarks.results.stored import store_figures

SHOPS = ("sofmattress", "curekart", "powerplay11")
PLATFORMS = ("BERT", "Dialogflow", "Haptik", "LUIS", "Rasa")


def scores(folder: Path) -> dict[str, dict[str, dict[str, float]]]:
    return {
        f"hint3-{shop}": {
            platform: dialoglue.score(f"hint3-{shop}", folder / f"{platform.lower()}_{shop}.csv")["metrics"]
            for platform in PLATFORMS
        }
        for shop in SHOPS
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="With files such as rasa_curekart.csv, from hellohaptik/HINT3.")
    store_figures("hint3-platforms", {"tasks": scores(parser.parse_args().folder)})
