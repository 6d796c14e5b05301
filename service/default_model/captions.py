"""What each appearance looks like, in words. Each phrase completes "a worker ..."."""

_WORKING = """
hammering a nail, drilling a hole with a power drill, sawing a plank,
cutting with an angle grinder, welding steel, laying bricks with a trowel, plastering a wall,
painting a wall, tiling a floor on his knees, digging with a shovel, raking wet concrete,
tying rebar, driving screws with a screwdriver, tightening a bolt with a wrench,
wiring an electrical panel, fitting a pipe, installing a ceiling overhead,
measuring with a tape measure, sanding wood, assembling parts at a workbench, operating a machine,
repairing an engine, soldering a circuit board, sewing at a machine, sweeping with a broom,
mopping and cleaning, fixing a roof, spraying paint, packing and taping a product at a table,
making something by hand at a table, bent over and working with tools, chopping with an axe,
erecting scaffolding, smoothing a concrete floor, pruning plants, preparing food at a counter,
working with a tool while standing on a ladder, breaking concrete with a jackhammer,
working at a bench seen from behind, installing a window, marking a board with a pencil,
sitting at a workbench and working on a part, sitting and assembling a device,
kneeling and working on the floor, squatting and fixing something with a tool
"""
_CARRYING = """
carrying a cardboard box, holding a large box in both arms, carrying a box on the shoulder,
carrying a long plank on the shoulder, carrying a heavy sack, carrying a bucket,
carrying a large sheet of plywood, carrying a ladder, carrying pipes, carrying bricks,
carrying a crate, carrying furniture with a colleague, pushing a wheelbarrow, pushing a loaded cart,
pulling a pallet jack, pushing a hand truck, dragging a heavy load,
lifting a heavy box from the floor, putting down a box, loading goods onto a truck, unloading cargo,
hauling a cable, carrying a load on the head, walking with a heavy load, moving a heavy object,
stacking boxes on a pallet, pushing a large box, lifting a table, carrying a parcel under one arm,
carrying something large seen from behind, carrying a toolbox in one hand, carrying a roll of cable,
pulling a trolley, carrying a door with a colleague
"""
_WALKING = """
walking, walking with empty hands, walking away seen from behind, walking towards the camera,
walking past seen from the side, striding along, running, walking with a colleague,
strolling with swinging arms, walking through a doorway, walking past shelves and machines
"""
_CLIMBING = """
climbing a ladder, climbing up a ladder step by step, climbing down a ladder, walking up the stairs,
walking down the stairs, climbing up scaffolding
"""
_RESTING = """
standing still, standing and waiting, standing with arms crossed, standing with hands in pockets,
standing with hands on hips, standing with empty hands and looking around,
standing seen from behind, standing and watching, talking with colleagues, talking and gesturing,
pointing at something, talking on a mobile phone, looking at a smartphone, sitting on a chair,
sitting and resting, sitting on the ground on a break, squatting and resting,
leaning against a wall, drinking coffee, eating lunch, smoking a cigarette, posing for the camera,
lying down asleep, reading a document, looking at a tablet, sitting down on a seat,
standing idle next to a machine, waiting next to goods that stand on the floor, waiting in a queue
"""

PHRASES = tuple(
    tuple(phrase.strip() for phrase in text.split(","))
    for text in (_WORKING, _CARRYING, _WALKING, _CLIMBING, _RESTING)
)
"""In the order of `APPEARANCES`."""

SETTINGS = (
    "a man {}",
    "a photo of a woman {} in a room at home",
    "cctv footage of a worker {} in a workshop",
    "a blurry video still of a construction worker in a hard hat {} on a construction site",
    "a person {} in a factory",
    "a photo of a factory worker {} in an office",
    "cctv footage of a young man in a tshirt {} in a warehouse",
    "a blurry video still of a worker in a safety vest {} outdoors",
)
"""Every phrase is averaged over the same people and places, so that those tell nothing."""
