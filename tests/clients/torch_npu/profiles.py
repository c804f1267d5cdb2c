"""Reads a profiler's trace, and holds it to the rules by which Perfetto keeps an event."""

import csv
import json
from collections import defaultdict
from decimal import Decimal


def table(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def encloses(outer, time):
    return outer["ts"] <= time <= outer["ts"] + outer["dur"]


class Trace:
    def __init__(self, text):
        whole = json.loads(text, parse_float=Decimal)
        self.events = whole["traceEvents"] if isinstance(whole, dict) else whole
        self.tracks, self.names, self.arrows = defaultdict(list), {}, defaultdict(dict)
        for event in self.events:
            track = event.get("pid"), event.get("tid")
            if event["ph"] in "Xsf":
                event["ts"] = Decimal(event["ts"])
            if event.get("cat") == "python_function":
                continue  # on any device, a record_function begins in one and ends in another
            if event["ph"] == "X":
                self.tracks[track].append(event)
            elif event["name"] == "thread_name":
                self.names[track] = event["args"]["name"]
            elif event["name"] == "process_name":
                self.names[event["pid"]] = event["args"]["name"]
            elif event["ph"] in "sf" and event["cat"] in ("HostToDevice", "ac2g", "async_npu"):
                ends = self.arrows[event["cat"], event["id"]]
                assert event["ph"] not in ends, f"{event} has the id of another"
                ends[event["ph"]] = event
        for slices in self.tracks.values():
            slices.sort(key=lambda each: (each["ts"], -each["dur"]))
            self._check_nesting(slices)
        for ends in self.arrows.values():
            assert ends["s"]["ts"] <= ends["f"]["ts"]
            assert self.around(ends["s"]), f"{ends} begins in no slice"
            assert self.around(ends["f"]), f"{ends} ends in no slice"

    @staticmethod
    def _check_nesting(slices):
        ends = []
        for each in slices:
            assert each["dur"] >= 0
            while ends and ends[-1] <= each["ts"]:
                ends.pop()
            assert not ends or each["ts"] + each["dur"] <= ends[-1], f"{each} crosses a slice"
            ends.append(each["ts"] + each["dur"])

    def around(self, event):
        """The names of the slices that are open at its start, outermost first."""
        track = self.tracks[event["pid"], event["tid"]]
        return [each["name"] for each in track if encloses(each, event["ts"])]

    def named(self, name):
        return [each for track in self.tracks.values() for each in track if each["name"] == name]

    def on_device(self, name):
        found = self.named(name)
        return [each for each in found if self.names.get(each["pid"], "").startswith("NPU ")]

    def track(self, event):
        return self.names[event["pid"], event["tid"]]

    def callers(self, event):
        """The host's slices around the starts of the arrows that end in a device's slice."""
        place = [event[key] for key in ("pid", "tid", "ts")]
        return {
            name
            for ends in self.arrows.values()
            if [ends["f"][key] for key in ("pid", "tid", "ts")] == place
            for name in self.around(ends["s"])
        }
