"""Draws the README's picture from the benchmark's results."""

LEAD = 3  # seconds of calm before the flood
LEFT, TOP, WIDTH, HEIGHT = 60, 64, 500, 180
LINES = {"xdp": ("lbctl", "#0b7a3e"), "nftables": ("nft limit", "#b3261e")}


def draw(timelines, flood_rate):
    """`timelines` has, for each contender, the share of clients that got in, by half second."""
    seconds = len(timelines["xdp"]) / 2

    def x(second):
        return round(LEFT + WIDTH * second / seconds, 1)

    def y(share):
        return round(TOP + HEIGHT * (1 - share), 1)

    parts = [
        '<rect width="100%" height="100%" fill="#fff"/>',
        f'<text x="{LEFT}" y="26" font-size="16" font-weight="bold">Real clients that connect at '
        'their first try</text>',
        f'<rect x="{x(LEAD)}" y="{TOP - 24}" width="{x(seconds) - x(LEAD)}" '
        f'height="{HEIGHT + 24}" fill="#fdeee6"/>',
        f'<text x="{x(LEAD) + 8}" y="{TOP - 8}">{flood_rate:,} forged SYNs a second</text>']
    for share in (0, 0.5, 1):
        parts += [f'<path d="M{LEFT} {y(share)}h{WIDTH}" stroke="#ccc"/>',
                  f'<text x="{LEFT - 8}" y="{y(share) + 4}" text-anchor="end">{share:.0%}</text>']
    parts += [f'<text x="{x(second)}" y="{TOP + HEIGHT + 20}" text-anchor="middle">'
              f'{second} s</text>'
              for second in range(int(seconds) + 1)]
    for contender, shares in reversed(timelines.items()):
        name, colour = LINES[contender]
        points = " ".join(f"{x(half / 2)},{y(share)} {x(half / 2 + 0.5)},{y(share)}"
                          for half, share in enumerate(shares))
        flooded = shares[2 * LEAD:]
        parts += [f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="3"/>',
                  f'<text x="{x(seconds) + 8}" y="{y(shares[-1]) + 4}" fill="{colour}" '
                  f'font-weight="bold">{name} {sum(flooded) / len(flooded):.1%}</text>']
    return ('<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 690 280" width="690" '
            'font-family="sans-serif" font-size="13" fill="#222">\n' + "\n".join(parts)
            + "\n</svg>\n")
