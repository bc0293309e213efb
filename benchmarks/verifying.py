"""The evaluator alone: python benchmarks/verifying.py DATA RESULTS...

Each RESULTS is what one of these printed:

    rna check DATA/scifact-claims/examples.jsonl --json
    rna check DATA/ragtruth/examples.jsonl --json
    rna check DATA/mtrag-faithfulness/examples.jsonl --json
"""

import sys
from collections import defaultdict
from pathlib import Path

from verifying_data import auc, balanced_accuracy, half, rows

SETS = ("scifact-claims", "ragtruth")


def main(data, results):
    printed = {row["id"]: row for path in results for row in rows(path)}
    groups = defaultdict(list)
    for name in SETS:
        for row in rows(data / name / "examples.jsonl"):
            if row["id"] in printed:
                for task in dict.fromkeys((name, row["source"])):
                    for part in (half(row["meta"]["group"]), "all"):
                        groups[part, task].append((printed[row["id"]], row["supported"]))
    for (part, task), pairs in sorted(groups.items()):
        labels = [supported for _, supported in pairs]
        accuracy = balanced_accuracy([row["supported"] for row, _ in pairs], labels)
        area = auc([row["score"] for row, _ in pairs], labels)
        print(f"{part} {task} ({len(pairs)}): balanced accuracy {accuracy:.3f}, AUC {area:.3f}")
    rated = rows(data / "mtrag-faithfulness" / "examples.jsonl")
    for name, label in (("right", True), ("wrong", False)):
        clear = [r for r in rated if r["meta"]["clear"] and r["supported"] == label]
        if passed := [printed[row["id"]]["supported"] for row in clear if row["id"] in printed]:
            print(f"mtrag-faithfulness: {sum(passed)} of {len(passed)} clearly {name} answers pass")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
