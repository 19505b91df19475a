"""Writes the judge's table of visible things from WordNet 3.0's database files.

    apt-get install wordnet-base
    python scripts/make_wordnet_table.py /usr/share/wordnet

A synset is named by its first word and that word's sense number, as in "dog.1".
"""

import gzip
import json
from dataclasses import dataclass
from pathlib import Path

import lemminflect
import typer
from textblob.en import lexicon

TABLE = Path(__file__).parent.parent / "captioning" / "core" / "english" / "wordnet.json.gz"

# WordNet's lexicographer files: animal, artifact, body, food, object, person, plant, substance.
VISIBLE_FILES = {5, 6, 8, 13, 17, 18, 20, 27}
EVERYDAY_FILES = {5, 6, 13, 18}  # animal, artifact, food, person
ARTIFACT_FILE, PERSON_FILE = 6, 18
VISIBLE_BRANCHES = {"person.1", "animal.1", "plant.2", "food.1", "tract.1", "atmospheric_phenomenon.1", "vegetation.1"}
MOST_SENSES = 3
RARE_SENSE = 0.15  # a sense with less than this share of a word's tagged uses is dropped

# WordNet orders senses by their use in print, where a "table" holds numbers and a "toaster" gives a speech.
# These are the senses that captions mean, and a few words that WordNet lacks.
CAPTION_SENSES = """
    people: person.1; person: person.1; someone: person.1; somebody: person.1; human: person.1; figure: person.1
    man: man.1; woman: woman.1; boy: male_child.1; girl: female_child.1 girl.1; child: child.1; kid: child.1
    baby: baby.1; guy: guy.1; male: male.2; female: female.2; adult: adult.1; lady: lady.1; batter: batter.1 batter.2
    couple: person.1 couple.1; crowd: person.1 crowd.1; family: person.1 family.1; team: person.1 team.1
    police: policeman.1; audience: person.1; traffic light: traffic_light.1; apple computer: computer.1
    train car: train.1; subway car: train.1; train engine: train.1
    car: car.1; van: van.5 car.1; pickup: pickup.1; truck: truck.1; firetruck: fire_engine.1; vehicle: vehicle.1
    bus: bus.1; train: train.1; locomotive: train.1; tram: train.1; trolley: train.1 bus.1; subway: train.1 metro.1
    bike: bicycle.1 motorcycle.1; scooter: motorcycle.1 scooter.2; dirt bike: motorcycle.1; motor bike: motorcycle.1
    motor cycle: motorcycle.1; plane: airplane.1; jet: jet.1; air plane: airplane.1; aircraft: airplane.1
    boat: boat.1; ship: boat.1; sailboat: boat.1; yacht: boat.1
    fire hydrant: fireplug.1; hydrant: fireplug.1; stop sign: stop_sign; sign: signboard.1; street sign: signboard.1
    traffic signal: traffic_light.1; stop light: traffic_light.1; street light: streetlight.1; light: light.2
    meter: meter.2; bench: bench.1; bird: bird.1; chicken: chicken.1 chicken.2; duck: duck.1; cat: cat.1
    kitten: cat.1; kitty: cat.1; dog: dog.1; pup: puppy.1; horse: horse.1; pony: horse.1; foal: horse.1
    sheep: sheep.1; lamb: sheep.1 lamb.5; ram: ram.5; cow: cattle.1; bull: bull.1; calf: cattle.1 calf.4
    bear: bear.1; teddy bear: teddy.1; stuffed bear: teddy.1; toy bear: teddy.1; stuffed animal: plaything.1
    back pack: backpack.1; umbrella: umbrella.1; parasol: umbrella.1; purse: bag.4; bag: bag.1 bag.4 bag.6
    tie: necktie.1; neck tie: necktie.1; suitcase: baggage.1; suit case: baggage.1; luggage: baggage.1
    ski: ski.1; snow board: snowboard.1; skate board: skateboard.1; surf board: surfboard.1; board: board.3 board.2
    ball: ball.1; sports ball: ball.1; kite: kite.3; bat: baseball_bat.1 bat.1; glove: glove.2 baseball_glove.1
    racket: tennis_racket.1; racquet: tennis_racket.1; bottle: bottle.1; wine glass: wineglass.1
    glass: glass.2 glass.1 cup.1; cup: cup.1; mug: cup.1; fork: fork.1; knife: knife.1; spoon: spoon.1
    bowl: bowl.3; plate: plate.4 home_plate.1; banana: banana.2; apple: apple.1; orange: orange.1
    broccoli: broccoli.2; carrot: carrot.3; hot dog: hotdog.2; hotdog: hotdog.2; chili dog: hotdog.2
    corn dog: hotdog.2; sub: bomber.3; cake: cake.3; chair: chair.1; couch: sofa.1; bed: bed.1
    plant: plant.2; potted plant: houseplant.1; house plant: houseplant.1; table: table.2; dining table: table.2
    toilet: toilet.2; tv: television_receiver.1; television: television_receiver.1; monitor: television_receiver.1
    screen: screen.3 television_receiver.1; computer: computer.1; laptop computer: laptop.1; mouse: mouse.4
    computer mouse: mouse.4; controller: remote_control.1 control.9; wiimote: remote_control.1; keyboard: keyboard.1
    cell phone: cellular_telephone.1; smartphone: cellular_telephone.1; smart phone: cellular_telephone.1
    iphone: cellular_telephone.1; phone: cellular_telephone.1; microwave: microwave.2; oven: oven.1; stove: oven.1
    toaster: toaster.2; sink: sink.1; book: book.2; clock: clock.1; scissors: scissors.1; tooth brush: toothbrush.1
    remote control: remote_control.1; hair dryer: hand_blower.1; fire truck: fire_engine.1
    hair drier: hand_blower.1; toothbrush: toothbrush.1; counter: counter.1; fan: fan.1 sports_fan.1
    cube: cube.5; block: cube.5; sphere: sphere.2 ball.1; box: box.1 cube.5; cylinder: cylinder.4
    folk: person.1; individual: person.1; biker: rider.3; fry: french_fries.1; pot: pot.1; jersey: jersey.3
    beef: beef.2; cooler: cooler.1 box.1; baseball: baseball.2 baseball.1; pick up: pickup.1 pickup.3
    stoplight: traffic_light.1; jean: jean.1; hoodie: sweatshirt.1; wetsuit: wet_suit.1; wave: wave.1; sun: sun.1
    playground: playground.2; market: marketplace.2; harbor: seaport.1; shadow: shadow.1; newspaper: newspaper.3
    german shepherd: german_shepherd.1; pitbull: dog.1; pit bull: dog.1; labrador: labrador_retriever.1
    lorry: truck.1; tabby: cat.1; hamburger: hamburger.1; cheesecake: cheesecake.1; commuter: commuter.2
    dog bed: bed.1 mat.1; cat bed: bed.1 mat.1; console table: console_table.1
    group: person.1 gathering.1; stuffed dog: plaything.1; hummer: car.1; court: court.4; field: field.1
    lot: parking_lot.1; park: park.2; city: city.1; town: town.1; sky: sky.1; villa: house.1; store: shop.1
    poster: poster.1; carton: carton.2; coin: coin.1; penny: coin.1; globe: globe.3; magazine: magazine.2
    notebook: notebook.1 notebook.2; chain: chain.3; watering can: watering_can.1; gift: present.2
    present: present.2; framed picture: photograph.1; jeans: jean.1; pajamas: pajama.2; smoke: smoke.1
    basketball: basketball.2; map: map.1; calendar: calendar.3; menu: menu.1; money: money.1; envelope: envelope.1
    sticker: gummed_label.1; label: label.4; postcard: postcard.1; ticket: ticket.1; receipt: receipt.2
"""
# The one COCO class that WordNet has no synset for, and links that a viewer takes for granted.
EXTRA_HYPERNYMS = {
    "stop_sign": ["signboard.1"],
    "bus.1": ["motor_vehicle.1"],
    "train.1": ["vehicle.1"],
    "baby.1": ["child.1"],
    "male_child.1": ["child.1"],
    "female_child.1": ["child.1"],
    "house.1": ["building.1"],
}


@dataclass(frozen=True)
class Synset:
    words: list[str]
    file: int
    hypernyms: list[str]  # offsets in the data file
    is_instance: bool


class WordNet:
    def __init__(self, folder: Path) -> None:
        self.offsets = {fields[0]: fields[-int(fields[2]) :] for fields in entries_of(folder / "index.noun")}
        synsets = {fields[0]: _synset(fields) for fields in entries_of(folder / "data.noun")}
        self.names = {
            offset: f"{word}.{self.offsets[word].index(offset) + 1}"
            for offset, word in ((offset, synset.words[0].lower()) for offset, synset in synsets.items())
        }
        self.synsets = {self.names[offset]: synset for offset, synset in synsets.items()}
        self.uses = {
            (key.partition("%")[0], int(sense)): int(count)
            for key, sense, count in entries_of(folder / "cntlist.rev")
            if "%1" in key  # nouns
        }

    def hypernyms(self, name: str) -> list[str]:
        offsets = self.synsets[name].hypernyms if name in self.synsets else []
        return sorted({*(self.names[offset] for offset in offsets), *EXTRA_HYPERNYMS.get(name, [])})

    def ancestors(self, name: str) -> set[str]:
        return {name}.union(*map(self.ancestors, self.hypernyms(name)))

    def visible_senses(self, word: str) -> list[str]:
        """The common senses in which `word` names something that a picture can show."""
        names = [self.names[offset] for offset in self.offsets[word]]
        uses = {name: self.uses.get((word, number), 0) for number, name in enumerate(names, 1)}
        names = [name for name in names if not self._is_proper_name(word, name)]
        common = [name for name in names if uses[name] >= RARE_SENSE * sum(uses.values())] or names[:1]
        visible = [name for name in common if self._is_visible(name)]
        # A later sense that is a person is nearly always a figure of speech: a fox, a pig, a star.
        literal = [name for name in visible if name == names[0] or self.synsets[name].file != PERSON_FILE]
        if literal and self.synsets[literal[0]].file == PERSON_FILE:  # a "boxer" or a "hood" may be no person at all
            literal += [name for name in names if self._is_visible(name) and self.synsets[name].file != PERSON_FILE][:1]
            literal = [literal[0], literal[-1], *literal[1:]]
        return list(dict.fromkeys(literal))[:MOST_SENSES]

    def _is_proper_name(self, word: str, name: str) -> bool:
        """One person or place, or a people: a "Sooner", a "Dalmatian"."""
        synset = self.synsets[name]
        return synset.is_instance or (synset.file == PERSON_FILE and word not in synset.words)

    def _is_visible(self, name: str) -> bool:
        return self.synsets[name].file in VISIBLE_FILES or not VISIBLE_BRANCHES.isdisjoint(self.ancestors(name))


def main(folder: Path) -> None:
    """FOLDER holds WordNet's index.noun, data.noun and cntlist.rev."""
    wordnet = WordNet(folder)
    senses = {
        word.replace("_", " ").replace("-", " "): visible
        for word in wordnet.offsets
        if (visible := wordnet.visible_senses(word)) and _is_everyday(word, wordnet.synsets[visible[0]])
    }
    for entry in CAPTION_SENSES.strip().replace("\n", ";").split(";"):
        word, _, names = entry.partition(":")
        senses[word.strip()] = names.split()
    used = set().union(*(wordnet.ancestors(name) for names in senses.values() for name in names))
    if unknown := used - wordnet.synsets.keys() - EXTRA_HYPERNYMS.keys():
        raise SystemExit(f"WordNet has no synset called {', '.join(sorted(unknown))}.")
    table = {
        "licence": licence_in(folder),
        "senses": senses,
        "hypernyms": {name: wordnet.hypernyms(name) for name in used},
    }
    text = json.dumps(table, sort_keys=True, separators=(",", ":"))
    TABLE.write_bytes(gzip.compress(text.encode(), mtime=0))  # without a date, the same input gives the same file
    print(f"{TABLE.name}: {len(senses)} words, {len(used)} synsets, {TABLE.stat().st_size // 1000} kB")


def _is_everyday(word: str, synset: Synset) -> bool:
    """Whether a caption may well use `word`. WordNet is full of Latin names, chemicals and anatomy."""
    parts = word.replace("-", "_").split("_")
    if not all(part.isalpha() and len(part) > 1 for part in parts):
        return False
    if len(parts) == 1:
        is_listed = word in lexicon or bool(lemminflect.getAllLemmas(word))
        is_latin = synset.file != ARTIFACT_FILE and word not in synset.words  # it is written with a capital
        return is_listed or (synset.file in EVERYDAY_FILES and not is_latin)
    # In a caption, an adjective means what it says: a "white horse" is not a wave, nor a "yellow jacket" a wasp.
    is_noun = lexicon.get(parts[0]) in ("NN", "VBG") and parts[0] not in ("right", "top", "bottom", "silver", "gold")
    return len(parts) == 2 and is_noun and lexicon.get(parts[1]) in ("NN", "NNS")


def entries_of(path: Path) -> list[list[str]]:
    """Each line's fields, without its gloss. The licence's lines are indented."""
    lines = path.read_text(encoding="utf-8").splitlines()
    return [line.partition("|")[0].split() for line in lines if not line.startswith(" ")]


def _synset(fields: list[str]) -> Synset:
    hypernyms = [fields[n + 1] for n, field in enumerate(fields) if field in ("@", "@i")]
    words = fields[4 : 4 + 2 * int(fields[3], 16) : 2]
    return Synset(words, int(fields[1]), hypernyms, is_instance="@i" in fields)


def licence_in(folder: Path) -> str:
    lines = (folder / "data.noun").read_text(encoding="utf-8").splitlines()
    return "\n".join(line.strip().lstrip("0123456789").strip() for line in lines if line.startswith(" "))


if __name__ == "__main__":
    typer.run(main)
