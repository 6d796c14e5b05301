"""One colour for each category, everywhere: Okabe and Ito's set for colour-blind readers."""

CATEGORY_COLORS = {
    "direct_work": "#0072b2",
    "preparatory_work": "#56b4e9",
    "tools_equipment": "#cc79a7",
    "material_handling": "#009e73",
    "travel": "#e69f00",
    "waiting": "#d55e00",
    "personal": "#f0e442",
    "unclassified": "#aab4be",
}


def category_color(category: str) -> str:
    return CATEGORY_COLORS.get(category, CATEGORY_COLORS["unclassified"])
