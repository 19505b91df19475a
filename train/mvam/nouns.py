"""The nouns by which a photo change model names things. No picture of them is needed: SigLIP reads their phrases."""


def _listed(text: str) -> tuple[str, ...]:
    return tuple(" ".join(noun.split()) for noun in text.split(","))


# What comes and goes most often, and so is preferred where a crop leaves doubt.
COMMON = _listed("person, car, dog, cat")
# A crop of a person shows these too, so they must be named more surely than other things.
WORN = _listed(
    """backpack, bag, belt, boot, bracelet, cap, coat, dress, pair of glasses, glove, handbag, hat, helmet, jacket,
    mask, necklace, sandal, scarf, shirt, shoe, slipper, sock, pair of sunglasses, sweater, tie, watch"""
)
_ANIMALS = _listed(
    """bear, bird, butterfly, camel, chicken, cow, crab, deer, donkey, duck, elephant, fish, fox, frog, giraffe, goat,
    goose, hamster, hedgehog, horse, insect, lion, lizard, monkey, owl, parrot, penguin, pig, pigeon, rabbit, sheep,
    snail, snake, spider, squirrel, swan, tiger, turtle, zebra"""
)
_VEHICLES = _listed(
    """airplane, ambulance, bicycle, boat, bulldozer, bus, cart, crane, excavator, forklift, helicopter, motorcycle,
    scooter, skateboard, stroller, surfboard, tractor, trailer, train, truck, van, wheelbarrow, wheelchair"""
)
_OUTDOORS = _listed(
    """barrel, barrier, bench, building, bush, fire hydrant, flag, fountain, gate, house, kite, ladder, lamppost, leaf,
    log, mailbox, parking meter, rock, sign, snowman, statue, tent, tire, traffic cone, traffic light, trash can, tree,
    umbrella"""
)
_FURNISHINGS = _listed(
    """basket, bed, blanket, box, bucket, cabinet, candle, chair, clock, couch, crate, curtain, cushion, desk, door,
    drawer, fan, figurine, flower, hanger, heater, lamp, lantern, mirror, painting, photograph, pillow, plant, poster,
    rug, shelf, stool, suitcase, table, toilet, towel, vase"""
)
_KITCHEN = _listed(
    """blender, bottle, bowl, can, carton, pair of chopsticks, coffee maker, corkscrew, cup, cutting board, fork, glass,
    grater, jar, jug, kettle, knife, ladle, lid, microwave, mug, napkin, oven, pan, plate, pot, refrigerator, sink,
    spatula, sponge, spoon, teapot, thermos, toaster, tray, whisk, wine glass"""
)
_FOOD = _listed(
    """apple, avocado, bagel, banana, bread, broccoli, burger, cabbage, cake, candy, carrot, cheese, cherry, chocolate,
    cookie, corn, croissant, cucumber, donut, egg, garlic, bunch of grapes, hot dog, ice cream, lemon, lime, mango,
    melon, muffin, mushroom, nut, onion, orange, peach, pear, pepper, pineapple, pizza, potato, pumpkin, salad,
    sandwich, sausage, strawberry, tomato"""
)
_DESK = _listed(
    """battery, book, cable, calculator, camera, card, charger, coin, computer, envelope, eraser, flashlight, folder,
    globe, glue, pair of headphones, key, keyboard, laptop, lighter, magazine, map, marker, microphone, monitor, mouse,
    newspaper, notebook, paper, pen, pencil, phone, printer, radio, remote, ruler, pair of scissors, speaker, stapler,
    tablet, tape, television, wallet"""
)
_TOOLS = _listed(
    """axe, brick, broom, brush, chain, comb, drill, fire extinguisher, hair dryer, hammer, hose, iron, light bulb,
    lipstick, lock, mop, paintbrush, pair of pliers, razor, rope, saw, screw, screwdriver, shovel, soap, toilet paper,
    toolbox, toothbrush, toothpaste, tripod, vacuum cleaner, watering can, wrench"""
)
_PLAY = _listed(
    """ball, balloon, baseball bat, block, chess piece, dice, doll, drum, dumbbell, frisbee, gift, guitar, piano,
    puzzle, ring, robot, seashell, pair of skis, snowboard, teddy bear, tennis racket, trophy, trumpet, violin"""
)
NOUNS = COMMON + WORN + _ANIMALS + _VEHICLES + _OUTDOORS + _FURNISHINGS + _KITCHEN + _FOOD + _DESK + _TOOLS + _PLAY

# What SigLIP is asked in a noun's place, where the noun alone is vague or has another meaning.
PHRASES = {
    "person": ("person", "man", "woman", "child", "person walking", "person seen from behind"),
    "car": ("car", "car seen from above", "car on a road"),
    "ball": ("ball", "soccer ball", "tennis ball"),
    "block": ("toy building block",),
    "can": ("tin can", "soda can"),
    "cap": ("baseball cap",),
    "crane": ("construction crane",),
    "cup": ("cup", "plastic cup", "paper cup"),
    "fan": ("electric fan",),
    "glass": ("drinking glass",),
    "iron": ("clothes iron",),
    "lock": ("padlock",),
    "mask": ("face mask",),
    "monitor": ("computer monitor",),
    "mouse": ("computer mouse",),
    "notebook": ("paper notebook",),
    "orange": ("orange fruit",),
    "pan": ("frying pan",),
    "paper": ("sheet of paper",),
    "pepper": ("bell pepper",),
    "phone": ("mobile phone", "telephone"),
    "plant": ("potted plant", "plant"),
    "pot": ("cooking pot", "flower pot"),
    "remote": ("remote control",),
    "speaker": ("loudspeaker",),
    "tablet": ("tablet computer",),
    "tape": ("roll of tape",),
    "tie": ("necktie",),
    "watch": ("wristwatch",),
}

# What has no things to name, in the sense of this list.
UNREADABLE = (
    "a satellite image",
    "an aerial photo seen from straight above",
    "a screenshot of a web page",
    "a screenshot of a user interface",
    "a page of text",
    "a chart",
    "a diagram",
    "a map",
    "a medical scan",
    "a microscope image",
)
