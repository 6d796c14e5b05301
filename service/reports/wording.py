"""How figures and names are written for a reader."""


def words(name: str) -> str:
    spaced = name.replace("_", " ")
    return spaced[:1].upper() + spaced[1:]


def percent(share: float | None) -> str:
    return "n/a" if share is None else f"{100 * share:.1f}%"


def points(difference: float) -> str:
    return f"{100 * difference:+.1f}".replace("-", "\N{MINUS SIGN}")


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "n/a"
    if seconds < 59.95:
        return f"{round(seconds, 1):g} s"
    if seconds < 3599.5:
        return "{} min {:02} s".format(*divmod(round(seconds), 60)).removesuffix(" 00 s")
    if seconds >= 360_000:
        return f"{seconds / 3600:,.1f} h"
    return "{} h {:02} min".format(*divmod(round(seconds / 60), 60)).removesuffix(" 00 min")


def distance(metres: float | None) -> str:
    if metres is None:
        return "n/a"
    return f"{metres:,.0f} m" if metres < 9999.5 else f"{metres / 1000:,.1f} km"
