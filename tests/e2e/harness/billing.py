"""Two labelled customers, and a biller who goes by the serial."""
import collections
import json

A, B = "198.51.100.1", "198.51.100.2"
PLANS = f"""set-rate src 1mbit --name src
set-rate src 1gbit --for {A} --label a
set-rate src 1gbit --for {B} --label b
"""


def packets(document):
    """What each label has sent, in a document of `usage`."""
    return {row["label"]: row["passed"]["packets"] + row["dropped"]["packets"]
            for row in document["customers"]}


class Biller:
    def __init__(self):
        self.readings = {}
        self.packets, self.bytes = collections.Counter(), collections.Counter()

    def take(self, text):
        """Ignores a reading that is cut short. One that comes again must be the same."""
        if not text.endswith("\n"):
            return
        document = json.loads(text)
        (reading,) = document["readings"]
        if reading["serial"] not in self.readings:
            self.packets.update(packets(document))
            self.bytes.update({row["label"]: row["passed"]["bytes"] + row["dropped"]["bytes"]
                               for row in document["customers"]})
        is_same = self.readings.setdefault(reading["serial"], document) == document
        assert is_same, f"reading {reading['serial']} has changed"
