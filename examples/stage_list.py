"""A stage list in Python. The editor reads it without running it, but it runs too."""

from weightledger import weight_ledger

WIDTH = 64
STAGES = [
    [2, WIDTH],
    [2, WIDTH * 2],
    [3, WIDTH * 4],
    [3, WIDTH * 8],
    [3, WIDTH * 8],
]

ledger = weight_ledger(size=224, depth=3, stages=STAGES, hidden=4096, classes=1000)

if __name__ == "__main__":
    backbone, dense_head, gap_head, share = ledger
    print(f"The dense head holds {dense_head:,} parameters, {share:.1%} of the model.")
    print(f"A GAP head on the same {backbone:,}-parameter backbone would hold {gap_head:,}.")
