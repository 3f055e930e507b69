"""Prints the verdicts on targets, and tables in the form that docs/performance.md has them."""
judged = []  # whether each target so far was met
missed = []


def judge(subject, claim, met):
    judged.append(met)
    if not met:
        missed.append(f"{subject}: {claim}")
    print(f"  {claim}: {'met' if met else 'MISSED'}")


def at_most(subject, what, added_ns, most_ns, reason=""):
    judge(subject, f"{what} adds {added_ns:.1f} ns, and may add {most_ns:.1f}"
          + f" ({reason})" * bool(reason), added_ns <= most_ns)


def against_release(subject, what, cost, released):
    at_most(subject, what, cost.added_ns, released.added_ns,
            f"as the release does, +-{released.spread_ns:.0f}")


def summary():
    print(f"\n{sum(judged)} of {len(judged)} targets met")
    for line in missed:
        print(f"  MISSED {line}")


def table(words, figures, rows):
    """The columns named in `words` come first. Those in `figures` are aligned to the right."""
    def line(cells):
        return "|" + "".join(f" {cell} |" if cell else " |" for cell in cells)

    if rows:
        print("", line([*words, *figures]), "|" + "---|" * len(words) + "--:|" * len(figures),
              *map(line, rows), sep="\n")
