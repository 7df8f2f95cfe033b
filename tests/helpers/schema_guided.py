"""Model-written dialogues in SGD's format."""

import json


def _service(name, slots, intents):
    return {
        "service_name": name,
        "description": f"The {name} service",
        "slots": [
            {"name": slot, "description": f"the {slot}", "is_categorical": bool(values), "possible_values": values}
            for slot, values in slots.items()
        ],
        "intents": [{"name": intent, "description": f"To {intent}"} for intent in intents],
    }


BIKES = _service("Bikes_1", {"dock": [], "count": ["1", "2"], "price": []}, ["RentBike"])
FERRIES = _service("Ferries_1", {"pier": [], "price": []}, ["FindFerry"])


def frame(service, intent, values, requested=(), spans=()):
    state = {"active_intent": intent, "requested_slots": list(requested), "slot_values": values}
    slots = [{"slot": slot, "start": start, "exclusive_end": end} for slot, start, end in spans]
    return {"service": service, "slots": slots, "state": state}


def user(text, *frames):
    return {"speaker": "USER", "utterance": text, "frames": list(frames)}


def system(text, service, act, slot, *values):
    frames = [{"service": service, "slots": [], "actions": [{"act": act, "slot": slot, "values": list(values)}]}]
    return {"speaker": "SYSTEM", "utterance": text, "frames": frames}


def dialogue(name, dock="Old Mill", *, with_ferry=False):
    rented = {"count": ["2"], "dock": [dock, f"the {dock} dock"]}
    turns = [
        user("I need two bikes", frame("Bikes_1", "RentBike", {"count": ["2"]})),
        system("Which dock?", "Bikes_1", "REQUEST", "dock"),
        user(f"{dock}. How much?", frame("Bikes_1", "RentBike", rented, ["price"], [("dock", 0, len(dock))])),
    ]
    if with_ferry:
        ferry = frame("Ferries_1", "FindFerry", {"pier": ["North Pier"]}, spans=[("pier", 17, 27)])
        turns += [
            system("Four euros.", "Bikes_1", "INFORM", "price", "4"),
            user("And a ferry from North Pier", ferry, frame("Bikes_1", "NONE", rented)),
            system("There is one at noon.", "Ferries_1", "OFFER", "pier"),
            user("Fine", frame("Ferries_1", "FindFerry", {"pier": ["North Pier"]})),
        ]
    return {"dialogue_id": name, "turns": turns}


def write(folder, dialogues, schema=None):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "dialogues_001.json").write_text(json.dumps(dialogues))
    if schema:
        (folder / "schema.json").write_text(json.dumps(schema))
    return folder


def write_release(folder, *, trains_on_ferries=False):
    """Ids repeat across its splits, as SGD's do."""
    train = [dialogue(f"1_{n}", f"Dock {n}", with_ferry=trains_on_ferries) for n in range(6)]
    write(folder / "train", train, [BIKES, *[FERRIES] * trains_on_ferries])
    write(folder / "dev", [dialogue("1_0", "Town Hall", with_ferry=True)], [BIKES, FERRIES])
    write(folder / "test", [dialogue("1_0", with_ferry=True)], [BIKES, FERRIES])
    return folder
