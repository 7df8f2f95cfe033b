"""Three intents about bikes at eight places, as a task of any of three kinds, and texts off that topic."""

from helpers.toy_tasks import slot_row, write_card

QUICK = {"epochs": 1, "min_steps": 0}
PLACES = ["park", "station", "dock", "river", "market", "school", "bridge", "museum"]
WORDINGS = {"rent": "rent a bike at the {}", "report": "my tyre is flat near the {}", "pay": "refund my fee for the {}"}
OFF_TOPIC = ["quux zygote", "jazz quiz", "who vexes wizards"]


def rows_of(kind, places):
    rows = [(wording.format(place), label, place) for label, wording in WORDINGS.items() for place in places]
    if kind == "slots":
        return [slot_row(text, ("place", place), label=label) for text, label, place in rows]
    return [{"text": text} | ({"label": label} if kind == "intent" else {"labels": [label]}) for text, label, _ in rows]


def card_of(folder, kind, *, out_of_scope=False):
    outside = [{"text": text, "label": "none"} | ({"spans": []} if kind == "slots" else {}) for text in OFF_TOPIC]
    train, validation, test = (rows_of(kind, places) for places in (PLACES[:4], PLACES[4:6], PLACES[6:]))
    extra = 'out_of_scope = "none"' * out_of_scope
    return write_card(folder, kind, train, validation, test + outside * out_of_scope, extra)
