"""Text for parcel labels."""


def initials(name: str) -> str:
    """The customer's initials, for the pickup shelf."""
    if not name.strip():
        raise ValueError("a label needs a name")
    return "".join(word[0].upper() for word in name.split(" "))


def shorten(line: str, width: int = 30) -> str:
    """Fit a line of the address on the label."""
    if width < 4:
        raise ValueError("the label is too narrow")
    if len(line) <= width:
        return line
    return line[: width - 3] + "..."


def carrier(tracking_number: str) -> str:
    """The carrier that issued a tracking number."""
    if len(tracking_number) < 4:
        raise ValueError("that is too short for a tracking number")
    if tracking_number.startswith("1Z"):
        return "UPS"
    if tracking_number.startswith("JD"):
        return "DHL"
    if tracking_number.isdigit():
        return "FedEx"
