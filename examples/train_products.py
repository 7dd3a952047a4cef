"""Train on ogbn-products with neighbour sampling, and predict every node.

python examples/train_products.py                    # the real graph: a download of 1.4 GB
python examples/train_products.py --stand-in 0.01    # a generated stand-in, at that scale
"""

import argparse
import logging
import tempfile
from pathlib import Path

from disen_dgl import fit, load, write_stand_in

if __name__ == "__main__":  # worker processes may import this file
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stand-in", type=float, metavar="SCALE")
    parser.add_argument("--data-dir", help="A folder that holds ogbn_products.")
    parser.add_argument("--epochs", type=int, default=20)
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("disen_dgl").setLevel(logging.INFO)

    graph: str | Path = "ogbn-products"
    if options.stand_in:
        graph = Path(tempfile.gettempdir(), f"products-stand-in-{options.stand_in}")
        if not graph.exists():
            write_stand_in(graph, options.stand_in)
    data = load(graph, data_dir=options.data_dir)

    result = fit(
        data,
        fanout=(15, 10, 5),
        batch_size=1024,
        epochs=options.epochs,
        workers=options.workers,
        device=options.device,
        on_epoch=lambda epoch: print(f"epoch {epoch.number}: validation {epoch.valid_score:.3f}"),
    )
    print(f"{data.name}: test accuracy {result.test:.3f}")
    print(result.model.predict(data, device=options.device))
